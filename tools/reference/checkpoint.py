"""Builds a seeded random-weight checkpoint with its tokenizer, and saves it as transformers does."""

import copy
import json
import shutil
import zlib
from pathlib import Path
from typing import Any

import torch
from families import text_settings
from tiny_tokenizers import write_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


def start_folder(family: str, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Empties `folder`, writes the family's tokenizer there and returns `settings` completed with its ids."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    tokenizer = write_tokenizer(family, folder)
    named = json.loads((folder / "tokenizer_config.json").read_text())
    settings = copy.deepcopy(settings)
    # Qwen and Gemma 3 pad the embedding beyond the tokenizer's last id.
    text_settings(settings)["vocab_size"] = tokenizer.get_vocab_size() + (
        5 if family.startswith(("qwen", "gemma3")) else 0
    )
    if family == "gemma4":
        settings["vocab_size_per_layer_input"] = settings["vocab_size"]
    for key in ("bos_token", "eos_token"):
        settings[f"{key}_id"] = named[key] and tokenizer.token_to_id(named[key])
    if family == "gemma3":
        settings["eos_token_id"] = [settings["eos_token_id"], tokenizer.token_to_id("<end_of_turn>")]
    if "vision_config" in settings:
        for key, token in (("boi", "<start_of_image>"), ("eoi", "<end_of_image>"), ("image", "<image_soft_token>")):
            settings[f"{key}_token_index"] = tokenizer.token_to_id(token)
    return settings


def random_model(settings: dict[str, Any]) -> Any:
    """A model in which every weight matters; the stock initialisation gives logits too flat to show a fault."""
    factory: Any = AutoModelForCausalLM
    model = factory.from_config(AutoConfig.for_model(**copy.deepcopy(settings)), dtype=torch.float32)
    # These store a norm's weight less one.
    norm_centre = 0.0 if settings["model_type"].startswith(("gemma3", "qwen3_5")) else 1.0
    scalars = [(name, buffer) for name, buffer in model.named_buffers() if name.endswith("layer_scalar")]
    for name, weight in [*model.named_parameters(), *scalars]:
        seed = zlib.crc32(f"{settings['model_type']} {name}".encode())
        noise = torch.randn(weight.shape, generator=torch.Generator().manual_seed(seed))
        if name.endswith("bias"):
            weight.data = 0.5 * noise
        elif name.endswith("A_log"):
            # From heads that remember for a few tokens to those that do for hundreds.
            weight.data = 1.5 * noise - 3.0
        elif settings["model_type"] == "gemma4_text" and "q_norm" in name:
            # Gemma 4 does not scale its scores, and leaves that to these weights.
            weight.data = (1.0 + 0.25 * noise) / weight.shape[-1] ** 0.5
        elif "linear_attn.norm" in name or name.endswith("layer_scalar"):
            weight.data = 1.0 + 0.25 * noise
        elif "norm" in name:
            weight.data = norm_centre + 0.25 * noise
        else:
            gain = 2.0 if "embed_tokens" in name or "lm_head" in name else 1.0
            weight.data = gain * noise / weight.shape[-1] ** 0.5
    return model


def save_model(model: Any, folder: Path, dtype: torch.dtype, shard_size: str = "1GB") -> None:
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    (folder / "generation_config.json").unlink(missing_ok=True)
