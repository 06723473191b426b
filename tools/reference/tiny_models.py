"""Writes `fixtures/tiny/`: one small random-weight checkpoint per family, with transformers' outputs for it."""

import argparse
import json
from pathlib import Path

import torch
from checkpoint import FIXTURES, random_model, save_model, start_folder
from expected import write_reference
from families import SETTINGS
from sensitivity import check_sensitivity

# The folders are embedded in the binary.
MOST_BYTES = 200_000


def write_model(name: str, folder: Path) -> None:
    settings = start_folder(name.removesuffix("-multimodal"), SETTINGS[name], folder)
    save_model(random_model(settings), folder, torch.bfloat16, shard_size="100KB" if name == "llama3" else "1GB")
    (folder / "config.v4.json").write_text(json.dumps(settings, indent=2, sort_keys=True) + "\n")
    write_reference(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SETTINGS, default=SETTINGS)
    torch.set_num_threads(1)
    for name in parser.parse_args().models:
        folder = FIXTURES / "tiny" / name
        write_model(name, folder)
        size = sum(file.stat().st_size for file in folder.iterdir())
        if size > MOST_BYTES:
            raise ValueError(f"{name} takes {size} bytes, over the limit of {MOST_BYTES}")
        shifts = ", ".join(f"{mistake} {shift:.2f}" for mistake, shift in check_sensitivity(folder).items())
        print(f"{name}: {size} bytes; logits move by: {shifts}")


if __name__ == "__main__":
    main()
