"""Makes the token ids that every engine is given."""

import json
import random
from os.path import commonprefix
from pathlib import Path
from typing import Any

from protocol import Request

DATASETS = Path(__file__).resolve().parents[2] / "datasets"
LABELS = 16
STATES = [
    (
        "The nightly build stopped while linking the server: a symbol from the compression library was undefined. "
        "Nobody had changed that code, but the base image was updated the evening before. A retry failed the same way."
    ),
    (
        "I ordered a desk lamp twelve days ago and the tracking page has not changed since Monday. I was charged "
        "twice. Please return the second payment today, and tell me when the parcel will come."
    ),
    (
        '{"order": 58213, "status": "delivered", "items": [{"name": "kettle", "count": 2}], "total": 64.5, '
        '"paid": true, "note": "One box was dented, but both kettles work. No action needed."}'
    ),
    (
        "The agent was asked to free some disk space. It listed the largest folders, found old log files, and then "
        "asked the user before deleting them. The user agreed, and 40 GB were freed without any error."
    ),
]
QUESTIONS = [
    "Did something go wrong? Say Yes or No.",
    "Does anyone need to act today? Say Yes or No.",
    "Is money mentioned? Say Yes or No.",
    "Is the matter settled? Say Yes or No.",
    "What is this about?\nA. software\nB. shopping\nC. travel",
    "How serious is it?\nA. not at all\nB. a little\nC. very",
    "Who should read it?\nA. an engineer\nB. support\nC. nobody",
    "What is the tone?\nA. annoyed\nB. neutral\nC. pleased",
]
ANSWERS = [" Yes", " No", " A", " B", " C"]


def random_request(checkpoint: Path, prefix: int, suffixes: int, suffix_tokens: int, seed: int = 0) -> Request:
    """Random ids, which take as long as text does. Added tokens are left out, as a GGUF file may lack their rows."""
    vocabulary = range(len(json.loads((checkpoint / "tokenizer.json").read_text())["model"]["vocab"]))
    source = random.Random(seed)
    return Request(
        source.choices(vocabulary, k=prefix),
        [source.choices(vocabulary, k=suffix_tokens) for _ in range(suffixes)],
        source.sample(vocabulary, LABELS),
    )


def dataset_states() -> list[str]:
    """The first few states of the bundled datasets that are prose."""
    files = [DATASETS / f"{name}.jsonl" for name in ("tickets", "incidents", "agent-steps", "messages")]
    return [json.loads(line)["state"] for file in files for line in file.read_text().splitlines()[:2]]


def text_requests(checkpoint: Path) -> list[Request]:
    """Each state with all the questions, in the model's chat template."""
    # Imported late: it takes seconds, and the timed subcommands do without it.
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint)

    def prompt(state: str, question: str) -> list[int]:
        messages = [{"role": "user", "content": f"{state}\n\n{question}"}]
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return list(tokenizer.encode(text + "Answer:", add_special_tokens=False))

    labels = [tokenizer.encode(answer, add_special_tokens=False)[0] for answer in ANSWERS]
    requests = []
    for state in STATES + dataset_states():
        prompts = [prompt(state, question) for question in QUESTIONS]
        shared = len(commonprefix(prompts))
        requests.append(Request(prompts[0][:shared], [ids[shared:] for ids in prompts], labels))
    return requests
