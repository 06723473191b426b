"""Writes `fixtures/vision/`: test pictures, a tiny random SmolVLM and Gemma 3, and what transformers gives for them.

It also records what the real SmolVLM-256M gives for the same pictures.
"""

import json
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from checkpoint import FIXTURES
from expected import shortest_decimals
from huggingface_hub import snapshot_download
from llama_source import LlamaSource, argument_parser
from PIL import ExifTags, Image, ImageDraw, ImageOps
from safetensors.torch import load_file, save_file
from tiny_gguf import fold_score_scale

FOLDER = FIXTURES / "vision"
REAL = "HuggingFaceTB/SmolVLM-256M-Instruct"
STATE = "A test card."
# What isolab's default wording makes of a yes/no question under the readout `letters`.
QUESTION = "Is there a red circle?"
TEXT = f"{STATE}\n\nQuestion: {QUESTION}\nOptions:\nA. Yes\nB. No\nAnswer with one letter."
TOWER: dict[str, Any] = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 4,
}
TEMPLATE = """{{ bos_token }}{% for turn in messages %}OPEN{% for part in turn["content"] %}\
{{ "MARKER" if part["type"] == "image" else part["text"] }}{% endfor %}CLOSE{% endfor %}ANSWER"""
SMOLVLM_TOKENS = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
SMOLVLM_TOKENS += [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]


def card(width: int, height: int) -> Image.Image:
    """A gradient with shapes on it, which no turn or flip leaves the same."""
    across, down = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    picture = Image.fromarray(np.dstack([across, down, 255 - across]).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    pen.ellipse([0.1 * width, 0.1 * height, 0.45 * width, 0.5 * height], fill="red")
    pen.rectangle([0.6 * width, 0.55 * height, 0.9 * width, 0.8 * height], fill="white", outline="black")
    return picture


def write_pictures(folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, size in {"wide": (301, 97), "tall": (75, 210), "tiny": (5, 3), "tile": (32, 32)}.items():
        card(*size).save(folder / f"{name}.png")
    card(512, 512).quantize(32).save(folder / "large-tile.png")
    card(90, 70).convert("L").save(folder / "grey.png")
    transparent = card(80, 60).convert("RGBA")
    transparent.putalpha(Image.linear_gradient("L").resize(transparent.size))
    transparent.save(folder / "transparent.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    card(120, 64).rotate(90, expand=True).save(folder / "turned.jpg", exif=exif, quality=92)
    card(100, 80).save(folder / "lossy.webp", quality=90)


def randomise(model: Any, norm_centre: float) -> None:
    for name, weight in model.named_parameters():
        noise = torch.randn(weight.shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
        if name.endswith("bias"):
            weight.data = 0.3 * noise
        elif "norm" in name:
            weight.data = (1.0 if "vision" in name else norm_centre) + 0.25 * noise
        else:
            weight.data = noise / weight[0].numel() ** 0.5


def template(**parts: str) -> str:
    text = TEMPLATE
    for name, part in parts.items():
        text = text.replace(name, part)
    return text


def write_smolvlm(folder: Path) -> None:
    base = FIXTURES / "tiny/llama"
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(base)
    tokenizer.add_tokens(SMOLVLM_TOKENS, special_tokens=True)
    text = json.loads((base / "config.json").read_text()) | {"vocab_size": len(tokenizer), "num_hidden_layers": 2}
    config = transformers.Idefics3Config(
        text_config=text | {"tie_word_embeddings": False, "pad_token_id": 0},
        vision_config=TOWER,
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
    model = transformers.Idefics3ForConditionalGeneration(config)
    randomise(model, 1.0)
    model.to(torch.bfloat16).save_pretrained(folder)
    pictures = transformers.Idefics3ImageProcessorPil(
        size={"longest_edge": 96}, max_image_size={"longest_edge": 32}, image_mean=[0.5] * 3, image_std=[0.5] * 3
    )
    chat = template(
        OPEN='{{ turn["role"] }}:', MARKER="<image>", CLOSE='{{ "<end_of_utterance>\\n" }}', ANSWER="Assistant:"
    )
    transformers.Idefics3Processor(pictures, tokenizer, image_seq_len=16, chat_template=chat).save_pretrained(folder)


def write_gemma3(folder: Path) -> None:
    base = FIXTURES / "tiny/gemma3-multimodal"
    names = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(base, extra_special_tokens=names)
    settings = json.loads((base / "config.json").read_text())
    # The window is shorter than a picture, so that it cuts into what a picture's tokens see.
    # A GGUF file does not say which layers have a window, so they must be those of the published models.
    layers = {"num_hidden_layers": 6, "layer_types": ["sliding_attention"] * 5 + ["full_attention"]}
    settings["text_config"] |= layers | {"sliding_window_pattern": 6, "_sliding_window_pattern": 6}
    settings["text_config"] |= {"hidden_size": 28, "intermediate_size": 36}
    tower = TOWER | {"image_size": 64, "vision_use_head": False}
    config = transformers.Gemma3Config(**settings | {"vision_config": tower, "mm_tokens_per_image": 16})
    model = transformers.Gemma3ForConditionalGeneration(config)
    randomise(model, 0.0)
    model.to(torch.bfloat16).save_pretrained(folder)
    pictures = transformers.Gemma3ImageProcessorPil(size={"height": 64, "width": 64})
    chat = template(
        OPEN='{{ "<start_of_turn>" + turn["role"] + "\\n" }}',
        MARKER="<start_of_image>",
        CLOSE='{{ "<end_of_turn>\\n" }}',
        ANSWER='{{ "<start_of_turn>model\\n" }}',
    )
    transformers.Gemma3Processor(pictures, tokenizer, chat_template=chat, image_seq_length=16).save_pretrained(folder)


def use_published_names(file: Path) -> None:
    """Names Gemma's tower as the published checkpoints do. The converter knows no other names."""
    tensors = load_file(file)
    renamed = {name.replace("vision_tower.", "vision_tower.vision_model."): value for name, value in tensors.items()}
    save_file(renamed, file, {"format": "pt"})


def write_gguf(llama: LlamaSource, name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Path(shutil.copytree(FOLDER / name, Path(scratch) / name))
        if name == "gemma3":
            fold_score_scale(checkpoint)
            use_published_names(checkpoint / "model.safetensors")
            shutil.copy(FIXTURES / "tiny/gemma3/tokenizer.model", checkpoint)
        family = "llama" if name == "smolvlm" else name
        llama.convert(checkpoint, FOLDER / f"{name}.gguf", "--outtype", "bf16", family=family)
        llama.convert(checkpoint, FOLDER / f"mmproj-{name}.gguf", "--outtype", "f32", "--mmproj")


def reference(checkpoint: Path, cases: list[tuple[list[str], int | None]]) -> list[dict[str, Any]]:
    """For each list of pictures and longest side, the prompt's ids and the logits of A and B."""
    processor = transformers.AutoProcessor.from_pretrained(checkpoint, backend="pil")
    model = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=torch.float32)
    labels = [processor.tokenizer.encode(label, add_special_tokens=False)[0] for label in (" A", " B")]
    found = []
    for names, size in cases:
        parts = [{"type": "image"}] * len(names) + [{"type": "text", "text": TEXT}]
        prompt = processor.apply_chat_template([{"role": "user", "content": parts}], add_generation_prompt=True)
        prompt += " Answer:" if prompt.endswith(":") else "Answer:"
        pictures = [ImageOps.exif_transpose(Image.open(FOLDER / "pictures" / name)) for name in names]
        options = {"size": {"longest_edge": size}} if size else {}
        inputs = processor(text=prompt, images=[pictures], add_special_tokens=False, return_tensors="pt", **options)
        with torch.inference_mode():
            logits = model(**inputs, logits_to_keep=1).logits[0, -1:, labels]
        ids = inputs["input_ids"][0].tolist()
        found.append({"pictures": names, "image_size": size, "ids": ids, "logits": shortest_decimals(logits)[0]})
    return found


def main() -> None:
    llama = argument_parser(__doc__).parse_args().llama_cpp
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_pictures(FOLDER / "pictures")
    card(64, 64).save(FOLDER / "pictures/gemma-tile.png")
    write_smolvlm(FOLDER / "smolvlm")
    write_gemma3(FOLDER / "gemma3")
    for name in ("smolvlm", "gemma3"):
        (FOLDER / name / "generation_config.json").unlink(missing_ok=True)
        write_gguf(llama, name)

    kinds = ["tall.png", "tiny.png", "grey.png", "transparent.png", "turned.jpg", "lossy.webp"]
    native: list[tuple[list[str], int | None]] = [([name], None) for name in ["wide.png", *kinds]]
    native += [(["wide.png", "grey.png"], None)]
    # The first case of each model is a picture that needs no resizing.
    real: list[tuple[list[str], int | None]] = [(["large-tile.png"], 512), (["wide.png"], None), (["tall.png"], 1024)]
    references = {
        "smolvlm": reference(FOLDER / "smolvlm", [(["tile.png"], 32), (["tall.png"], 50), *native]),
        "gemma3": reference(FOLDER / "gemma3", [(["gemma-tile.png"], None), *native]),
        REAL: reference(
            Path(snapshot_download(REAL, allow_patterns=["*.json", "model.safetensors"])),
            real + [([name], 512) for name in kinds[1:]],
        ),
    }
    recorded = {"state": STATE, "question": QUESTION, "models": references}
    (FOLDER / "reference.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
