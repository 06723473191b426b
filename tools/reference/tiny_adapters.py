"""Writes `fixtures/adapters/`: random LoRA adapters for some tiny models, with the logits that PEFT gives them."""

import json
import shutil
import zlib
from typing import Any

import torch
from checkpoint import FIXTURES
from expected import forest_logits, load_model, shortest_decimals
from peft import LoraConfig, PeftModel, get_peft_model

PATTERNS: dict[str, Any] = {
    "use_rslora": True,
    "rank_pattern": {"down_proj": 1, r"layers\.1\.mlp\.up_proj": 3},
    "alpha_pattern": {"(q|gate)_proj": 1.5},
}
# Each adapter's base model, and the settings in which it departs from plain LoRA on every matrix of the layers.
ADAPTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("tiny/llama", PATTERNS),
    "qwen3_5": ("tiny/qwen3_5", {}),
    "gemma4": ("tiny/gemma4", {}),
    "ternary": ("ternary/unpacked", {"target_modules": ["q_proj", "v_proj", "up_proj"]}),
}


def write_adapter(name: str, base: str, settings: dict[str, Any]) -> None:
    folder = FIXTURES / "adapters" / name
    shutil.rmtree(folder, ignore_errors=True)
    settings = {"r": 2, "lora_alpha": 3, "target_modules": "all-linear", "task_type": "CAUSAL_LM"} | settings
    model: Any = get_peft_model(load_model(FIXTURES / base), LoraConfig(**settings))
    for key, weight in model.named_parameters():
        if "lora_" in key:
            noise = torch.randn(weight.shape, generator=torch.Generator().manual_seed(zlib.crc32(key.encode())))
            weight.data = 0.5 * noise / weight.shape[-1] ** 0.5
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()
    config = json.loads((folder / "adapter_config.json").read_text())
    config |= {"base_model_name_or_path": f"fixtures/{base}", "target_modules": sorted(config["target_modules"])}
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")

    # The logits come from the files, as PEFT loads them.
    adapted = PeftModel.from_pretrained(load_model(FIXTURES / base), folder)
    reference = json.loads((FIXTURES / base / "reference.json").read_text())
    forests, label_ids = reference["forests"][:-1], reference["label_ids"]
    for forest in forests:
        forest["logits"] = shortest_decimals(forest_logits(adapted, forest, label_ids))
    text = json.dumps({"label_ids": label_ids, "forests": forests}, separators=(",", ":"))
    (folder / "reference.json").write_text(text + "\n")


def main() -> None:
    torch.set_num_threads(1)
    for name, (base, settings) in ADAPTERS.items():
        write_adapter(name, base, settings)


if __name__ == "__main__":
    main()
