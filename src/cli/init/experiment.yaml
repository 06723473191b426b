# yaml-language-server: $schema=spec.schema.json
#
#   isolab run experiment.yaml --dry-run    # the cells, tokens and time, without running
#   isolab run experiment.yaml              # writes results/NAME and reports/NAME; run it again to resume or extend
#   isolab check experiment.yaml            # judges the gate: exit 0 pass, 1 fail, 3 inconclusive

name: experiment
seed: 0

# A hub id, a folder or a .gguf file, or a list of them. This one is quick; findings need 1.7B parameters or more.
model: HuggingFaceTB/SmolLM2-360M-Instruct
device: auto                   # or cpu, metal, cuda

# One request per line: id, state, questions and, for accuracy, expected. Paths start from this file.
dataset: dataset.jsonl
# states: 300                  # a seeded sample; 68 states without a flip show a rate under 5%
stop: settled                  # each cell stops once its limits are decided; never asks every state
timed_states: 5                # the others give answers only, which costs less
repeats: 1                     # auto repeats them until speedups are known to 5%, for at most 2 minutes
# reference: tree              # spares the others their independent prompts, if tree proves exact on the timed ones
keep_text: true                # false keeps states and questions out of the results

# Every combination is a cell. A single value is a list of one.
sweep:
  # Also shared-prefix, shared-batch, trie, sheet, generate, and {sheet-batch: {size: 2}}.
  topology: [independent, tree, sheet-batch, chain]
  questions: [1, 4]
  precision: f32               # or native, bf16, int8: faster, but on a GPU their rounding alone is drift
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
  # sheet-batch: {flip_rate: 0.05, speedup: 2}
