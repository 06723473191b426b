# The questions of llama-cpp.yaml on isolab's own engine, to hold a server against.
name: local
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu
# The Stanford Sentiment Treebank (Socher and others, 2013). A local copy: --set dataset=FILE
dataset: hf://datasets/SetFit/sst5@e51bdcd8cd3a30da231967c1a249ba59361279a3/test.jsonl
columns: {state: text}
questions_from: questions.yaml
states: 60
timed_states: 6
keep_text: false
wordings:
  short: {system: Be brief.}
time_cached: false
reference: tree
sweep:
  precision: f32
  topology: [independent, tree]
