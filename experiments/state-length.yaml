# Does a longer state change what sharing buys and costs? The same states, padded with neutral filler.
name: state-length
model: HuggingFaceTB/SmolLM2-360M-Instruct
dataset:
  - ../datasets/incidents.jsonl
  - ../datasets/tickets.jsonl
  - ../datasets/orders.jsonl
  - ../datasets/agent-steps.jsonl
states: 6
timed_states: 2
reference: tree
sweep:
  topology: [independent, tree, sheet-batch, chain]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  questions: [2, 4]
  state_tokens: [native, 1024, 4096]
