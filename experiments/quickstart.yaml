# Every topology on a small model, in a few minutes on a laptop. It shows the method; four states settle nothing.
name: quickstart
model: HuggingFaceTB/SmolLM2-360M-Instruct
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 4
time_cached: false
sweep:
  topology: [independent, shared-prefix, shared-batch, tree, trie, sheet, sheet-batch, chain]
  questions: [1, 8]
  precision: f32 # in BF16, a GPU's rounding alone would break the budgets below
gate:
  shared-prefix: {max_drift: 0.0001}
  shared-batch: {max_drift: 0.0001}
  tree: {max_drift: 0.0001}
  trie: {max_drift: 0.0001}
  sheet-batch: {flip_rate: 0.05}
