"""Writes `fixtures/frozen.json`: the logits of a plain PyTorch version of the topology `frozen`.

It runs every token of a whole prompt through transformers, and hooks put the means in wherever a token is not live.
"""

import json
import math
from collections.abc import Callable
from os.path import commonprefix
from typing import Any

import torch
from checkpoint import FIXTURES
from expected import pinned_date, shortest_decimals
from transformers import AutoModelForCausalLM, AutoTokenizer

# Each model, with its window and share.
CASES = [
    ("fixtures/tiny/llama", (2, 2), 1.0),
    ("fixtures/tiny/llama", (1, 1), 0.5),
    ("fixtures/tiny/smollm3", (2, 3), 0.5),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", (9, 22), 0.5),
]
EXAMPLES = ["The parcel is late.", "My new kettle broke on Monday, and I want a refund.", "Thanks, it all works now."]
STATE = "The build failed at the linking step, and nobody has looked at it since last week."
QUESTIONS = ["Is it urgent?", "Did anything break?", "Does the writer ask for money back?"]
CLOSING_TOKENS = 3

# By layer and by "hidden", "k_proj" or "v_proj": a row for each of a question's tokens.
Rows = dict[tuple[int, str], torch.Tensor]
Edit = Callable[[int, str, torch.Tensor], None]


def prompt(tokenizer: Any, state: str, question: str) -> list[int]:
    text = f"{state}\n\nQuestion: {question}\nOptions:\n- Yes\n- No\nAnswer with one option."
    options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
    with pinned_date():
        chat = tokenizer.apply_chat_template([{"role": "user", "content": text}], **options)
    return list(tokenizer.encode(chat + "Answer:", add_special_tokens=False))


def run(model: Any, ids: list[int], length: int, edit: Edit) -> torch.Tensor:
    """The last token's logits. `edit` may change the last `length` rows of each layer's input, keys and values."""
    hooks = []
    for n, layer in enumerate(model.model.layers):
        hooks.append(layer.register_forward_pre_hook(lambda _, x, n=n: edit(n, "hidden", x[0][0, -length:])))
        for part in ("k_proj", "v_proj"):
            module = getattr(layer.self_attn, part)
            hooks.append(module.register_forward_hook(lambda _, __, y, n=n, part=part: edit(n, part, y[0, -length:])))
    logits: torch.Tensor = model(torch.tensor([ids]), use_cache=False).logits[0, -1]
    for hook in hooks:
        hook.remove()
    return logits


def record(model: Any, ids: list[int], length: int) -> Rows:
    rows: Rows = {}
    run(model, ids, length, lambda layer, part, found: rows.update({(layer, part): found.clone()}))
    return rows


def live_tokens(ending: list[int], labels: list[int], seen: list[Rows], depth: int, share: float) -> list[int]:
    variation = torch.zeros(len(ending))
    for layer in range(depth * 3 // 8, depth * 3 // 4 + 1):
        variances = torch.stack([rows[layer, "v_proj"] for rows in seen]).var(0).sum(1)
        variation += variances / variances.sum()
    before_read = len(ending) - 1
    closing = list(range(before_read - CLOSING_TOKENS, before_read))
    others = sorted(range(closing[0]), key=lambda token: (ending[token] not in labels, -variation[token].item()))
    return (closing + others)[: math.ceil(share * before_read)]


def frozen_logits(model: Any, tokenizer: Any, question: str, window: tuple[int, int], share: float) -> torch.Tensor:
    labels = [tokenizer.encode(label, add_special_tokens=False)[0] for label in (" Yes", " No")]
    ids = prompt(tokenizer, STATE, question)
    exact = len(commonprefix([tuple(prompt(tokenizer, STATE, other)) for other in QUESTIONS]))
    ending = ids[exact:]
    seen = [record(model, prompt(tokenizer, state, question), len(ending)) for state in EXAMPLES]
    live = live_tokens(ending, labels, seen, len(model.model.layers), share)
    start, end = window[0] - 1, window[1]

    def edit(layer: int, part: str, rows: torch.Tensor) -> None:
        # The layer after the window still takes its keys and values from what the window gave.
        is_fresh = start < layer <= end if part == "hidden" else start <= layer <= end
        frozen = [token for token in range(len(ending) - 1) if not (is_fresh and token in live)]
        rows[frozen] = torch.stack([example[layer, part] for example in seen]).mean(0)[frozen]

    return run(model, ids, len(ending), edit)[labels]


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cases = []
    for name, window, share in CASES:
        source = FIXTURES.parent / name if name.startswith("fixtures/") else name
        model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
        tokenizer = AutoTokenizer.from_pretrained(source)
        logits = torch.stack([frozen_logits(model, tokenizer, question, window, share) for question in QUESTIONS])
        cases.append({"model": name, "window": window, "share": share, "logits": shortest_decimals(logits)})
    content = {"examples": EXAMPLES, "state": STATE, "questions": QUESTIONS, "cases": cases}
    (FIXTURES / "frozen.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main()
