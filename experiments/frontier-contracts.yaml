# What does `frozen` save on real, long states: non-disclosure agreements, each with 17 claims to judge?
# The data is ContractNLI (Koreeda and Manning, 2021), CC BY 4.0, as rows of `id`, `state`, `questions` and `expected`.
# A copy elsewhere: --set dataset=FILE
name: frontier-contracts
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
device: cpu
dataset: ../data/multi-question/contract-nli.jsonl
states: 8
preparation_states: 8
timed_states: 3
time_cached: false
too_long: skip
keep_text: false
sweep:
  precision: int8
  topology: [tree, {frozen: {recheck: auto}}]
baseline: {topology: tree}
gate:
  all: {flip_rate: 0.04}
