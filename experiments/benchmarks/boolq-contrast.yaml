# BoolQ's contrast sets (Gardner and others, 2020): 69 passages, each with yes/no questions that differ by a few
# words. Questions that are so alike are the likeliest to move one another's answers.
# The source is BoolQ/boolq_perturbed.json in github.com/allenai/contrast-sets, and docs/benchmarks.md has the
# command that makes this file from it. A copy elsewhere: --set dataset=FILE
name: boolq-contrast
model: HuggingFaceTB/SmolLM2-360M-Instruct
device: cpu  # Only the CPU promises a drift of exactly 0.
dataset: ../../data/multi-question/boolq-contrast.jsonl
timed_states: 0
keep_text: false
columns:
  state: passage
questions:
  contrast: {type: noul, each: questions, instructions_from: question, expected: answer}
sweep:
  topology: [independent, tree, sheet-batch, chain]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  precision: int8
gate:
  tree: {max_drift: 0}
  sheet-batch: {flip_rate: 0.05}
  chain: {flip_rate: 0.05}
