# What does each way of going faster cost in answers? Topologies and a smaller model, against exact `tree`.
name: frontier
model: [HuggingFaceTB/SmolLM2-1.7B-Instruct, HuggingFaceTB/SmolLM2-360M-Instruct]
device: cpu
dataset: ../datasets/tickets.jsonl
states: 60
timed_states: 24
time_cached: false
sweep:
  precision: w8a8
  topology:
    - tree
    - {frozen: {recheck: [none, auto]}}
    - {frozen: {share: 0.3}}
  include:
    - {model: HuggingFaceTB/SmolLM2-1.7B-Instruct}
    - {model: HuggingFaceTB/SmolLM2-360M-Instruct, topology: tree}
baseline: {model: HuggingFaceTB/SmolLM2-1.7B-Instruct, topology: tree}
gate:
  all: {flip_rate: 0.04}
