"""Writes fixtures/saved-forms.json: transformers' prompt ids for the tiny models, as other tools save their tokenizers.

It also holds the probabilities of a scale from 0 to 10, on which one level is the start of another.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Json = dict[str, Any]

FIXTURES = Path(__file__).parents[2] / "fixtures"
STATE = "She took ibuprofen at [URL] and later had tachycardia."
QUESTION = "Is a side effect described?"
TURN = f"{STATE}\n\nQuestion: {QUESTION}\nOptions:\n- Yes\n- No\nAnswer with one option."
LEVELS = [f"level {level}" for level in range(11)]


def text(family: str, file: str) -> str:
    return (FIXTURES / "tiny" / family / file).read_text(encoding="utf-8")


def settings(family: str, **changes: Any) -> Json:
    return dict(json.loads(text(family, "tokenizer_config.json"))) | changes


def with_added_words() -> dict[str, str]:
    """As `save_pretrained` writes them after a fine-tune's `add_tokens`."""
    tokenizer: Any = AutoTokenizer.from_pretrained(FIXTURES / "tiny/qwen2")
    tokenizer.add_tokens(["ibuprofen", "tachycardia", "[URL]"])
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        saved = {
            name: json.loads((Path(folder) / name).read_bytes()) for name in ("tokenizer.json", "tokenizer_config.json")
        }
    return {name: json.dumps(content) for name, content in saved.items()}


def cases() -> dict[str, tuple[str, dict[str, str]]]:
    """Each case's family, and the files that it replaces."""
    plain = {"tokenizer_class": "PreTrainedTokenizerFast"}
    next_id = len(AutoTokenizer.from_pretrained(FIXTURES / "tiny/qwen2"))
    listed = settings("qwen2")
    listed["added_tokens_decoder"][str(next_id)] = {"content": "ibuprofen", "special": False}
    stripping = settings("llama")
    stripping["added_tokens_decoder"]["2"]["rstrip"] = True
    guard = "{%- if tools is iterable and tools | length > 0 %}TOOLS{%- endif %}"
    dumps = """{% set x = {"b": "<é'>", "a": [1, none]} %}{{ x | tojson }}{{ x | tojson(indent=2) }}"""
    found = {
        "added words": ("qwen2", with_added_words()),
        "a word in the settings alone": ("qwen2", {"tokenizer_config.json": json.dumps(listed)}),
        "a word in added_tokens.json alone": (
            "qwen2",
            {"tokenizer_config.json": json.dumps(plain), "added_tokens.json": json.dumps({"ibuprofen": next_id})},
        ),
        "a token that swallows spaces in the settings alone": (
            "llama",
            {"tokenizer_config.json": json.dumps(stripping)},
        ),
        "BOS in special_tokens_map.json alone": (
            "gemma3",
            {
                "tokenizer_config.json": json.dumps(plain),
                "special_tokens_map.json": json.dumps({"bos_token": {"content": "<bos>"}}),
            },
        ),
        "a template with another named token": (
            "llama",
            {
                "tokenizer_config.json": json.dumps(settings("llama", sep_token="<|endoftext|>")),
                "chat_template.jinja": "{{ sep_token }}" + text("llama", "chat_template.jinja"),
            },
        ),
        "CRLF": ("llama", {"chat_template.jinja": text("llama", "chat_template.jinja").replace("\n", "\r\n")}),
        "tojson": ("qwen2", {"chat_template.jinja": dumps + text("qwen2", "chat_template.jinja")}),
        "none is not iterable": ("qwen3", {"chat_template.jinja": guard + text("qwen3", "chat_template.jinja")}),
    }
    spacings: list[Json] = [{}, {"legacy": True}, {"add_prefix_space": False}]
    for spacing in spacings:
        llama_2 = settings("gemma3", tokenizer_class="LlamaTokenizer", **spacing)
        found[f"Llama 2's class with {spacing}"] = ("gemma3", {"tokenizer_config.json": json.dumps(llama_2)})
    return found


def ids(tokenizer: Any, turn: str, answer: str) -> list[int]:
    messages = [{"role": "user", "content": turn}]
    prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, enable_thinking=False)
    return list(tokenizer(prompt + answer, add_special_tokens=False).input_ids)


def ids_to_first_read(family: str, files: dict[str, str]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(FIXTURES / "tiny" / family, folder, dirs_exist_ok=True)
        for name, content in files.items():
            (Path(folder) / name).write_bytes(content.encode())
        tokenizer = AutoTokenizer.from_pretrained(folder)
    yes, no = ids(tokenizer, TURN, "Answer: Yes"), ids(tokenizer, TURN, "Answer: No")
    return yes[: next(place for place, pair in enumerate(zip(yes, no, strict=False)) if pair[0] != pair[1])]


def scale() -> Json:
    """The model has written 1 whenever no digit follows."""
    tokenizer: Any = AutoTokenizer.from_pretrained(FIXTURES / "tiny/qwen2")
    model: Any = AutoModelForCausalLM.from_pretrained(FIXTURES / "tiny/qwen2", dtype=torch.float32)
    options = "".join(f"- {level}: {description}\n" for level, description in enumerate(LEVELS))
    turn = f"{STATE}\n\nQuestion: How bad?\nOptions:\n{options}Answer with one number."
    digits = tokenizer.convert_tokens_to_ids(list("0123456789"))
    first, second = (
        model(torch.tensor([ids(tokenizer, turn, answer)])).logits[0, -1].double().softmax(0)[digits]
        for answer in ("Answer: ", "Answer: 1")
    )
    shares = torch.cat([first, first[1:2] * second[0]])
    shares[1] *= 1 - second.sum()
    question = {"type": "score", "instructions": "How bad?", "criteria": LEVELS}
    return {
        "request": {"state": STATE, "questions": {"q": question}},
        "probabilities": (shares / shares.sum()).tolist(),
    }


def main() -> None:
    torch.set_grad_enabled(False)
    reference = {
        "request": {"state": STATE, "questions": {"q": {"type": "noul", "instructions": QUESTION}}},
        "cases": {
            name: {"family": family, "files": files, "ids": ids_to_first_read(family, files)}
            for name, (family, files) in cases().items()
        },
        "scale": scale(),
    }
    (FIXTURES / "saved-forms.json").write_text(json.dumps(reference) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
