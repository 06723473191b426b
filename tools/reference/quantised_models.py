"""Writes the BF16, Q8_0 and Q4_K_M files that are too large to commit: SmolLM2, and larger random models."""

from pathlib import Path
from typing import Any

import torch
from checkpoint import random_model, save_model, start_folder
from expected import write_reference
from families import SETTINGS
from huggingface_hub import snapshot_download
from llama_source import LlamaSource, argument_parser

SMOL = {"smol135": "135M", "smol360": "360M", "smol1700": "1.7B"}
WIDE = ["wide-llama3", "wide-smollm3", "wide-qwen2", "wide-qwen3", "wide-qwen3_5", "wide-gemma3", "wide-gemma4"]
HUB_FILES = ["config.json", "tokenizer*.json", "special_tokens_map.json", "model.safetensors"]
QWEN3_5_ROPE = SETTINGS["qwen3_5"]["rope_parameters"]
# What else a family needs for whole blocks. llama.cpp also wants a delta net's keys and values to be of one size.
WIDER: dict[str, dict[str, Any]] = {
    "qwen3_5": {
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
        "rope_parameters": QWEN3_5_ROPE | {"mrope_section": [6, 5, 5]},
    },
    # Unlike the tiny model, and like E2B, it has a matrix for the values of every layer that has keys.
    "gemma4": {
        "global_head_dim": 128,
        "hidden_size_per_layer_input": 256,
        "attention_k_eq_v": False,
        "num_global_key_value_heads": None,
    },
}
# Random weights in the shape of Qwen3.5-0.8B, for timing.
HYBRID = "shape-qwen3_5"
HYBRID_SHAPE: dict[str, Any] = WIDER["qwen3_5"] | {
    "vocab_size": 248_320,
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 6,
    "num_attention_heads": 8,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "rope_parameters": QWEN3_5_ROPE | {"rope_theta": 1e7, "partial_rotary_factor": 0.25, "mrope_section": [11, 11, 10]},
}


def write_wide(family: str, folder: Path) -> None:
    """A tiny model widened to whole K-quant blocks, which hold 256 weights."""
    settings = SETTINGS[family] | {"hidden_size": 256, "intermediate_size": 512}
    settings |= {key: 64 for key in ("head_dim", "query_pre_attn_scalar") if key in settings}
    settings |= WIDER.get(family, {})
    save_model(random_model(start_folder(family, settings, folder)), folder, torch.bfloat16)
    write_reference(folder)


def write_files(llama: LlamaSource, name: str, out: Path) -> None:
    whole = out / f"{name}-bf16.gguf"
    if name in SMOL:
        checkpoint = snapshot_download(f"HuggingFaceTB/SmolLM2-{SMOL[name]}-Instruct", allow_patterns=HUB_FILES)
        llama.convert(Path(checkpoint), whole, "--outtype", "bf16")
    elif name == HYBRID:
        settings = start_folder("qwen3_5", SETTINGS["qwen3_5"], out / name) | HYBRID_SHAPE
        save_model(random_model(settings), out / name, torch.bfloat16, shard_size="5GB")
        llama.convert(out / name, whole, "--outtype", "bf16", "--no-mtp", family="qwen3_5")
    else:
        family = name.removeprefix("wide-")
        write_wide(family, out / name)
        # Random models have no layers that predict further tokens.
        options = ["--no-mtp"] if family == "qwen3_5" else []
        llama.convert(out / name, whole, "--outtype", "bf16", *options, family=family)
    for kind in ("q8_0",) if name == HYBRID else ("q8_0", "q4_k_m"):
        llama.quantize(whole, out / f"{name}-{kind}.gguf", kind)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("out", type=Path, help="a folder outside the checkout")
    parser.add_argument("--models", nargs="+", choices=[*WIDE, *SMOL, HYBRID], default=[*WIDE, *SMOL, HYBRID])
    arguments = parser.parse_args()
    for name in arguments.models:
        write_files(arguments.llama_cpp, name, arguments.out)


if __name__ == "__main__":
    main()
