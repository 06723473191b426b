# yaml-language-server: $schema=spec.schema.json
#
#   isolab run experiment.yaml --dry-run    # the cells, tokens and time, without running
#   isolab run experiment.yaml              # writes results/NAME and reports/NAME; run it again to resume or extend
#   isolab check experiment.yaml            # judges the gate: exit 0 pass, 1 fail, 3 inconclusive

name: experiment
seed: 0

# A hub id, a folder or a .gguf file, or a list of them. This one can answer the short messages in dataset.jsonl.
# Longer or subtler states need 1.7B parameters or more.
model: HuggingFaceTB/SmolLM2-360M-Instruct
device: cpu                    # or auto, metal, cuda

# One request per line: id, state, questions and, for accuracy, expected. Paths start from this file.
dataset: dataset.jsonl
# states: 300                  # a seeded sample; 68 states without a flip show a rate under 5%
# stop: settled                # each cell stops once its limits are decided
timed_states: 12               # the others give answers only, which costs less
time_cached: false             # true also times each request with its state cached
# reference: tree              # spares the others their independent prompts, if tree proves exact on the timed ones
keep_text: true                # false keeps states and questions out of the results

# Every combination is a cell. A single value is a list of one.
sweep:
  # Also shared-prefix, shared-batch, trie, sheet, sheet-batch, questions-first, sheet-first and generate.
  topology:
    - independent                       # one whole prompt for each question: the reference
    - tree                              # the state is computed once
    - {frozen: {recheck: [none, 0.1]}}  # most of each question is reused too; close calls may be asked again
    - chain                             # one conversation, in which a question sees those before it
  precision: f32               # or native, bf16, int8: faster, but on a GPU their rounding alone is drift
  # questions: [1, 4, 8]
  # state_tokens: [native, 512]                           # padded with neutral filler
  # evidence: [start, middle, end]                        # where a padded state sits in its filler
  # option_order: [original, reversed, rotations, {shuffles: 3}]
  # question_order: [original, reversed]
  # distractors: [none, unrelated, near-duplicate, contradictory, instruction-like]
  # readout: [names, letters]
  # temperature: [1, 2]
  # debias: [none, rotations]
  # calibration: [none, temperature]                      # fitted out of fold, so it needs labels
  # exclude: [{topology: chain, questions: 1}]

# What each topology may cost: flip_rate, max_drift, js_bits_mean, accuracy_loss, ece, speedup.
gate:
  tree: {max_drift: 0.0001}    # 0 holds on a CPU; this leaves room for a GPU's rounding in f32
  # frozen: {flip_rate: 0.05, speedup: 2}
