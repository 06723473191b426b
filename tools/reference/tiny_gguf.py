"""Writes `fixtures/gguf/NAME.gguf`: the tiny models, unquantised, as llama.cpp's converter writes them."""

import json
import shutil
import tempfile
from pathlib import Path

from checkpoint import FIXTURES
from families import SETTINGS
from llama_source import argument_parser
from safetensors.torch import load_file, save_file


def fold_score_scale(checkpoint: Path) -> None:
    """Moves Gemma's `query_pre_attn_scalar`, for which GGUF has no key, into the query norms.

    A reader of the file scales scores by the head size. Norms are stored in f32, so the model stays the same.
    """
    config = json.loads((checkpoint / "config.json").read_text())
    config = config.get("text_config", config)
    gain = (config["head_dim"] / config["query_pre_attn_scalar"]) ** 0.5
    tensors = load_file(checkpoint / "model.safetensors")
    for name, weight in tensors.items():
        if name.endswith("q_norm.weight"):
            tensors[name] = (1 + weight.float()) * gain - 1
    save_file(tensors, checkpoint / "model.safetensors", {"format": "pt"})


def add_prediction_layer(checkpoint: Path) -> None:
    """Published Qwen3.5 models have a layer that predicts a further token, which the converter puts after the last."""
    last = f"model.layers.{json.loads((checkpoint / 'config.json').read_text())['num_hidden_layers'] - 1}."
    tensors = load_file(checkpoint / "model.safetensors")
    tensors |= {name.replace(last, "mtp.layers.0."): -weight for name, weight in tensors.items() if last in name}
    save_file(tensors, checkpoint / "model.safetensors", {"format": "pt"})


def main() -> None:
    llama = argument_parser(__doc__).parse_args().llama_cpp
    for name in [name for name in SETTINGS if not name.endswith("-multimodal")]:
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint = Path(shutil.copytree(FIXTURES / "tiny" / name, Path(scratch) / name))
            if name == "gemma3":
                fold_score_scale(checkpoint)
            if name == "qwen3_5":
                add_prediction_layer(checkpoint)
            llama.convert(checkpoint, FIXTURES / "gguf" / f"{name}.gguf", "--outtype", "bf16", family=name)
    in_parts = ("--outtype", "bf16", "--split-max-tensors", "10")
    llama.convert(FIXTURES / "tiny/llama", FIXTURES / "gguf/parts/llama.gguf", *in_parts, family="llama")


if __name__ == "__main__":
    main()
