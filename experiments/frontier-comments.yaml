# The same question on real, short states: Reddit comments, each with 27 yes/no questions on its emotions.
# The data is GoEmotions (Demszky and others, 2020), Apache-2.0: a `text` column, and a true or false column for each emotion.
# A copy elsewhere: --set dataset=FILE
name: frontier-comments
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu
dataset: ../data/multi-question/goemotions.jsonl
states: 64
timed_states: 12
time_cached: false
keep_text: false
columns: {state: text}
questions:
  emotions:
    type: noul
    instructions: Does the comment express {column}?
    for_columns: [
      admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
      disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, grief, joy,
      love, nervousness, optimism, pride, realization, relief, remorse, sadness, surprise]
sweep:
  precision: w8a8
  topology: [tree, {frozen: {recheck: [none, auto]}}, sheet-first]
baseline: {topology: tree}
gate:
  all: {flip_rate: 0.04}
