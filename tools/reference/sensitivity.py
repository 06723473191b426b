"""Checks that a tiny model's reference logits would expose the usual mistakes in a decoder."""

import copy
import json
from pathlib import Path
from typing import Any

import torch
from expected import forest_logits, load_model
from families import text_settings

# Twenty times the tolerance of the parity tests.
LEAST_SHIFT = 0.02


def mistakes(text: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each mistake that applies to a model, as the change of settings that imitates it."""
    if text["model_type"] == "qwen3_5_text":
        rope = text["rope_parameters"]
        return {
            "rope base": {"rope_parameters": rope | {"rope_theta": 10_000.0}},
            "rope on the whole head": {"rope_parameters": rope | {"partial_rotary_factor": 1.0}},
        }
    if text["model_type"] == "gemma4_text":
        ropes = text["rope_parameters"]
        whole = ropes["full_attention"] | {"partial_rotary_factor": 1.0}
        return {
            "activation": {"hidden_activation": "silu"},
            "window + 1": {"sliding_window": text["sliding_window"] + 1},
            "no cap": {"final_logit_softcapping": None},
            "every pair turns": {"rope_parameters": ropes | {"full_attention": whole}},
        }
    found: dict[str, dict[str, Any]] = {"rope base": {"rope_theta": 10_000.0}}
    if text.get("rope_scaling"):
        found["no rope scaling"] = {"rope_scaling": None}
    if text["model_type"] == "smollm3":
        found["rope in every layer"] = {"no_rope_layer_interval": 9}
    if text["model_type"] != "gemma3_text":
        return found | {"activation": {"hidden_act": "gelu_pytorch_tanh"}}
    return found | {
        "activation": {"hidden_activation": "silu"},
        "window + 1": {"sliding_window": text["sliding_window"] + 1},
        "window - 1": {"sliding_window": text["sliding_window"] - 1},
        "local rope base": {"rope_local_base_freq": 1_000_000.0},
        "score scale": {"query_pre_attn_scalar": text["head_dim"]},
    }


def largest_shift(folder: Path, change: dict[str, Any]) -> float:
    reference = json.loads((folder / "reference.json").read_text())
    settings = json.loads((folder / "config.v4.json").read_text())
    text_settings(settings).update(copy.deepcopy(change))
    model = load_model(folder, settings)
    return max(
        float((forest_logits(model, forest, reference["label_ids"]) - torch.tensor(forest["logits"])).abs().max())
        for forest in reference["forests"]
    )


def check_sensitivity(folder: Path) -> dict[str, float]:
    """Returns how far each mistake moves the logits, and fails if one would go unseen."""
    if largest_shift(folder, {}) > 1e-6:
        raise ValueError(f"{folder.name}: config.v4.json and config.json describe different models")
    text = text_settings(json.loads((folder / "config.v4.json").read_text()))
    shifts = {name: largest_shift(folder, change) for name, change in mistakes(text).items()}
    if min(shifts.values()) < LEAST_SHIFT:
        raise ValueError(f"{folder.name}: a mistake would go unseen: {shifts}")
    return shifts
