# Which way of sharing should answer eight questions about a short message? A small model says, in a few minutes.
name: quickstart
model: HuggingFaceTB/SmolLM2-360M-Instruct
device: cpu
dataset: ../datasets/messages.jsonl
timed_states: 12
time_cached: false
sweep:
  topology: [independent, tree, {frozen: {recheck: [none, 0.1]}}, chain]
  precision: f32
gate:
  tree: {max_drift: 0.0001} # 0 holds on a CPU; this leaves room for a GPU's rounding
