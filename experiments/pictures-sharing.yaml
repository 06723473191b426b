# What does sharing one picture among 16 questions save? Each independent prompt encodes the picture anew.
name: pictures-sharing
model: HuggingFaceTB/SmolVLM-256M-Instruct
device: cpu
dataset: ../datasets/cards/cards.jsonl
states: 3
time_cached: false
sweep:
  precision: int8
  image_size: 1024
  topology: [independent, tree]
baseline: {image_size: 1024}
