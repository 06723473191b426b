# What do llama.cpp's prefix cache and its batching change? docs/engines.md has the commands.
name: llama-cpp
endpoint: http://127.0.0.1:8080
api: llama-cpp
tokenizer: HuggingFaceTB/SmolLM2-1.7B-Instruct
# The Stanford Sentiment Treebank (Socher and others, 2013). A local copy: --set dataset=FILE
dataset: hf://datasets/SetFit/sst5@e51bdcd8cd3a30da231967c1a249ba59361279a3/test.jsonl
columns: {state: text}
questions_from: questions.yaml
states: 60
timed_states: 6
keep_text: false
wordings:
  short: {system: Be brief.}
sweep:
  topology: [independent, cached, concurrent]
