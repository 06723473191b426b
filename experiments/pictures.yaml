# What does a smaller picture cost in answers? Signs with shapes, and with words in four sizes of print.
name: pictures
model: HuggingFaceTB/SmolVLM-256M-Instruct
device: cpu
dataset: ../datasets/cards/cards.jsonl
states: 24
timed_states: 6
time_cached: false
sweep:
  precision: int8
  image_size: [native, 1024, 512]
  topology: [tree, chain]
  # Questions that see each other are tried at the one size that is cheap.
  include:
    - {topology: tree}
    - {image_size: 512}
baseline: {topology: tree}
