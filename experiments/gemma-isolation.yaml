# The study of zozo123/gemma-to-jev: five mixed questions about one linker failure, on each of its paths and under
# every rotation of the options. Any other model runs it too: --set model=HuggingFaceTB/SmolLM2-360M-Instruct
name: gemma-isolation
model: unsloth/gemma-3-4b-it-GGUF/gemma-3-4b-it-Q4_K_M.gguf
dataset: ../datasets/prototypes/linker-incident.jsonl
sweep:
  topology: [independent, shared-prefix, shared-batch, sheet, sheet-batch]
  pointer: "{n}." # the bare number, as the prototypes ask a sheet
  option_order: rotations
  readout: letters
