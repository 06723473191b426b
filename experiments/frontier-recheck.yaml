# How fast is `frozen` when close calls are rechecked until at most 3% of the answers change?
name: frontier-recheck
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu
dataset: ../datasets/tickets.jsonl
states: 36
time_cached: false
sweep:
  precision: int8
  topology: [tree, {frozen: {recheck: auto}}]
baseline: {topology: tree}
gate:
  all: {flip_rate: 0.03}
