# What does sharing buy and cost on a GPU, where even the isolated topologies round differently?
# The model is too small to read the states: this shows latency and rounding, and nothing about accuracy.
name: cuda
model: HuggingFaceTB/SmolLM2-135M-Instruct
device: cuda
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 8
timed_states: 4
repeats: 2
time_cached: false
sweep:
  topology: [independent, shared-prefix, shared-batch, tree, trie, sheet-batch, chain]
  questions: [1, 4, 16, 32]
  precision: [f32, bf16, int8]
