# How often does an answer change with the order of its options, and does a sheet make that worse?
name: option-order
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 24
timed_states: 1
time_cached: false
reference: tree
sweep:
  topology: [independent, tree, sheet-batch]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  questions: 8
  option_order: [original, reversed, {shuffles: 1}]
  readout: [names, letters]
