# What does each topology buy? Latency against the number of questions, with generation as a baseline.
name: scaling
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu  # Only the CPU promises a drift of exactly 0.
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 3
time_cached: false
sweep:
  topology: [independent, shared-prefix, shared-batch, tree, trie, sheet, sheet-batch, chain, generate]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  questions: [1, 2, 4, 8, 16, 32]
gate:
  shared-prefix: {max_drift: 0}
  shared-batch: {max_drift: 0}
  tree: {max_drift: 0}
  trie: {max_drift: 0}
