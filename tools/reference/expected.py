"""Asks transformers for the logits, prompts and token ids that a checkpoint's `reference.json` holds."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

WINDOW = 8
# The families whose layers differ in what they keep, so that it matters at which of them a pass stops.
MIXED_LAYERS = ("qwen3_5_text", "gemma4_text")
PINNED_DATE = datetime(2025, 1, 1)
LABELS = [" A", " B", " C", " D", " E", " Z", "A", "B", "C", "Z", " Yes", " No", "0", "1", "2", "\n"]

CHATS = [
    [("user", "Is the ticket urgent?")],
    [("system", "Answer with one letter."), ("user", "Which step failed?\nA. linking\nB. tests")],
    [("user", "  The order hasn't arrived. \n"), ("assistant", "No"), ("user", "Is it a café? 120 € \n\n")],
    [("system", "Be brief."), ("user", "First question?"), ("assistant", ""), ("user", "Second question?")],
]
TEXTS = [
    "The build failed at the linking step.",
    "Answer: A",
    " Yes No Yes",
    "In 2025 it took 1200 or 1234567 seconds, 3.14% of 100.",
    "one  two   three    four         five ",
    "  leading and trailing  ",
    "line\nnext\n\nparagraph\n\n\n\n\nfar\r\nwindows\n    indented\ttab\n",
    "café naïve Ångström cafe\u0301",
    "日本語のテキスト 中文 한국어",
    "ok 🙂 👩\u200d🚀!",
    "I'm sure they're right; it's what we'll do, you'd say, and I've not. DON'T, it'S",
    '{"status": "open", "items": [10, 12]}',
]


def load_model(folder: Path, settings: dict[str, Any] | None = None) -> Any:
    """Loads a checkpoint in f32 with plain attention, under `settings` in place of its own config if given."""
    config = AutoConfig.for_model(**settings) if settings else AutoConfig.from_pretrained(folder)
    return AutoModelForCausalLM.from_pretrained(folder, config=config, dtype=torch.float32, attn_implementation="eager")


def forest_logits(model: Any, forest: dict[str, Any], label_ids: list[int]) -> torch.Tensor:
    """Each suffix's label logits, from a prompt of its own with nothing shared."""
    with torch.inference_mode():
        prompts = [torch.tensor([forest["prefix"] + suffix]) for suffix in forest["suffixes"]]
        return torch.stack([model(prompt, use_cache=False).logits[0, -1, label_ids] for prompt in prompts])


def exit_logits(model: Any, ids: list[int], label_ids: list[int]) -> torch.Tensor:
    """For each layer, the label logits that the last token would have if the model ended there."""
    outputs: list[torch.Tensor] = []
    hooks = [layer.register_forward_hook(lambda _, __, out: outputs.append(out[0, -1])) for layer in model.model.layers]
    with torch.inference_mode():
        model(torch.tensor([ids]), use_cache=False)
        logits: torch.Tensor = model.lm_head(model.model.norm(torch.stack(outputs)))[:, label_ids]
    for hook in hooks:
        hook.remove()
    cap = getattr(model.config, "final_logit_softcapping", None)
    return torch.tanh(logits / cap) * cap if cap else logits


def shortest_decimals(logits: torch.Tensor) -> list[list[float]]:
    """The shortest decimals that read back as the same f32."""
    return [[float(str(logit)) for logit in row] for row in logits.numpy()]


def random_forests(vocabulary: list[int]) -> list[dict[str, Any]]:
    source = random.Random(0)

    def tokens(count: int) -> list[int]:
        return source.choices(vocabulary, k=count)

    forests = [{"prefix": tokens(1), "suffixes": [tokens(1), tokens(1)]}]
    for total in (WINDOW - 1, WINDOW, WINDOW + 1, 2 * WINDOW, 70, 300):
        branch = min(total // 2, 37)
        whole = tokens(branch)
        # The last two share a start with the first, and one of them ends inside it.
        suffixes = [whole, tokens(1), tokens(branch), whole[:2] + tokens(branch - 2), whole[:2]]
        forests.append({"prefix": tokens(total - branch), "suffixes": suffixes})
    return forests


@contextmanager
def pinned_date() -> Iterator[None]:
    """Transformers has no setting for the date that templates see."""
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = PINNED_DATE
        yield


def rendered_chat(tokenizer: Any, turns: list[tuple[str, str]]) -> dict[str, Any]:
    messages = [{"role": role, "content": content} for role, content in turns]
    options = {"add_generation_prompt": True, "enable_thinking": False}
    with pinned_date():
        return {
            "messages": messages,
            "text": tokenizer.apply_chat_template(messages, tokenize=False, **options),
            "ids": tokenizer.apply_chat_template(messages, tokenize=True, return_dict=False, **options),
        }


def write_reference(folder: Path) -> None:
    # The generic class reads tokenizer.json as it is; a family's own class would rebuild parts of it.
    tokenizer: Any = PreTrainedTokenizerFast.from_pretrained(folder)
    model = load_model(folder)
    label_ids = [tokenizer.encode(label, add_special_tokens=False)[0] for label in LABELS]
    forests = random_forests(sorted(set(range(len(tokenizer))) - set(tokenizer.added_tokens_decoder)))
    for forest in forests:
        forest["logits"] = shortest_decimals(forest_logits(model, forest, label_ids))
    reference: dict[str, Any] = {
        "label_ids": label_ids,
        "forests": forests,
        "chats": [rendered_chat(tokenizer, turns) for turns in CHATS],
        "texts": [{"text": text, "ids": tokenizer.encode(text, add_special_tokens=False)} for text in TEXTS],
    }
    if model.config.model_type in MIXED_LAYERS:
        ids = forests[4]["prefix"] + forests[4]["suffixes"][0]
        reference["exits"] = {"ids": ids, "logits": shortest_decimals(exit_logits(model, ids, label_ids))}
    (folder / "reference.json").write_text(json.dumps(reference, separators=(",", ":")) + "\n")
