"""Writes the BF16, Q8_0 and Q4_K_M files that are too large to commit: SmolLM2, and a wide model of each family."""

from pathlib import Path

import torch
from checkpoint import random_model, save_model, start_folder
from expected import write_reference
from families import SETTINGS
from huggingface_hub import snapshot_download
from llama_source import LlamaSource, argument_parser

SMOL = {"smol135": "135M", "smol360": "360M", "smol1700": "1.7B"}
WIDE = ["wide-llama3", "wide-smollm3", "wide-qwen2", "wide-qwen3", "wide-gemma3"]
HUB_FILES = ["config.json", "tokenizer*.json", "special_tokens_map.json", "model.safetensors"]


def write_wide(family: str, folder: Path) -> None:
    """A tiny model widened to whole K-quant blocks, which hold 256 weights."""
    settings = SETTINGS[family] | {"hidden_size": 256, "intermediate_size": 512}
    settings |= {key: 64 for key in ("head_dim", "query_pre_attn_scalar") if key in settings}
    save_model(random_model(start_folder(family, settings, folder)), folder, torch.bfloat16)
    write_reference(folder)


def write_files(llama: LlamaSource, name: str, out: Path) -> None:
    whole = out / f"{name}-bf16.gguf"
    if name in SMOL:
        checkpoint = snapshot_download(f"HuggingFaceTB/SmolLM2-{SMOL[name]}-Instruct", allow_patterns=HUB_FILES)
        llama.convert(Path(checkpoint), whole, "--outtype", "bf16")
    else:
        family = name.removeprefix("wide-")
        write_wide(family, out / name)
        llama.convert(out / name, whole, "--outtype", "bf16", family=family)
    for kind in ("q8_0", "q4_k_m"):
        llama.quantize(whole, out / f"{name}-{kind}.gguf", kind)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("out", type=Path, help="a folder outside the checkout")
    parser.add_argument("--models", nargs="+", choices=[*WIDE, *SMOL], default=[*WIDE, *SMOL])
    arguments = parser.parse_args()
    for name in arguments.models:
        write_files(arguments.llama_cpp, name, arguments.out)


if __name__ == "__main__":
    main()
