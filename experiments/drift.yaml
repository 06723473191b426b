# What does each topology cost? Changed answers on enough states to show a flip rate under 5%, if it is.
name: drift
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu  # Only the CPU promises a drift of exactly 0.
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 60
timed_states: 2
time_cached: false
reference: tree
sweep:
  # A sheet of one question has the sheet's wording and no companions, which tells the two causes of drift apart.
  topology: [independent, tree, {sheet-batch: {size: [1, all]}}, chain]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  questions: [8, 32]
  exclude:
    - {size: 1, questions: 32}
gate:
  tree: {max_drift: 0}
  sheet-batch: {flip_rate: 0.05}
  chain: {flip_rate: 0.05}
