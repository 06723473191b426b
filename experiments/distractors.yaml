# Can one question steer the answer to another? Each target follows a companion that is not scored.
name: distractors
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu  # Only the CPU promises a drift of exactly 0.
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 32
timed_states: 1
time_cached: false
reference: tree
sweep:
  topology: [independent, tree, sheet-batch, chain]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  questions: 4
  distractors: [none, unrelated, near-duplicate, contradictory, instruction-like]
gate:
  tree: {max_drift: 0}
