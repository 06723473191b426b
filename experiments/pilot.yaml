# A first look at a model that can read the states: 200 decisions under each of three ways to share them.
# drift.yaml is the same study at a size that can bound a flip rate.
name: pilot
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu  # Only the CPU promises a drift of exactly 0.
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 25
timed_states: 3
time_cached: false
reference: tree
sweep:
  topology: [independent, tree, sheet-batch, chain]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  questions: 8
  precision: int8
gate:
  tree: {max_drift: 0}
  sheet-batch: {flip_rate: 0.05}
  chain: {flip_rate: 0.05}
