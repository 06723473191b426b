"""Writes what transformers gives for one request on a real SmolLM, with the prompts and both readouts done afresh."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from expected import pinned_date
from transformers import AutoModelForCausalLM, AutoTokenizer

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
MODELS = {
    "smollm2/135M": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2/360M": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm3/3B": "HuggingFaceTB/SmolLM3-3B",
}
Json = dict[str, Any]


def options(question: Json) -> list[tuple[str, str | None]]:
    criteria = question["criteria"]
    if question["type"] == "noul":
        return [("Yes", criteria.get("true")), ("No", criteria.get("false"))]
    if question["type"] == "score":
        return [(str(level), text) for level, text in enumerate(criteria)]
    return list(criteria.items())


def wording(state: Json, question: Json, readout: str) -> tuple[str, list[str]]:
    """The user's turn in isolab's default wording, and each option's label."""
    is_score = question["type"] == "score"
    lines, labels = [], []
    for letter, (name, text) in zip("ABCDEFGH", options(question), strict=False):
        described = f"{name}: {text}" if text else name
        lines.append(f"- {described}" if readout == "names" else f"{letter}. {text if is_score else described}")
        labels.append(name if readout == "names" else letter)
    wanted = "letter" if readout == "letters" else "number" if is_score else "option"
    head = [json.dumps(state, indent=2, ensure_ascii=False), "", f"Question: {question['instructions']}", "Options:"]
    return "\n".join([*head, *lines, f"Answer with one {wanted}."]), labels


class Reader:
    def __init__(self, name: str) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name)
        self.model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")

    def ids(self, turn: str, answer: str) -> list[int]:
        messages = [{"role": "user", "content": turn}, {"role": "assistant", "content": answer}]
        switches = {"continue_final_message": True, "enable_thinking": False, "return_dict": False}
        with pinned_date():
            return list(self.tokenizer.apply_chat_template(messages, **switches))

    def logits(self, ids: list[int]) -> Any:
        return self.model(torch.tensor([ids]), logits_to_keep=1).logits[0, -1].double()

    def walk(self, paths: dict[int, list[int]], depth: int, reads: list[Json]) -> dict[int, float]:
        """Each option's probability, given that the answer starts with the first `depth` ids of `paths`."""
        if len(paths) == 1:
            return dict.fromkeys(paths, 1.0)
        ended = [option for option, path in paths.items() if len(path) == depth]
        if ended:
            return self.walk_past_end(paths, ended[0])
        branches = list(dict.fromkeys(path[depth] for path in paths.values()))
        shares = [1.0]
        if len(branches) > 1:
            prompt = next(iter(paths.values()))[:depth]
            logits = self.logits(prompt)
            shares = logits[branches].softmax(0).tolist()
            mass = logits.softmax(0)[branches].sum().item()
            reads.append({"prompt_ids": prompt, "label_ids": branches, "logits": logits[branches].tolist()})
            reads[-1]["label_mass"] = mass
        probabilities: dict[int, float] = {}
        for token, share in zip(branches, shares, strict=True):
            below = self.walk(
                {option: path for option, path in paths.items() if path[depth] == token}, depth + 1, reads
            )
            probabilities |= {option: share * rest for option, rest in below.items()}
        return probabilities

    def walk_past_end(self, paths: dict[int, list[int]], ended: int) -> dict[int, float]:
        """The same where one label is whole. It gets every token that does not go on with its word."""
        prompt, longer = paths[ended], {option: path for option, path in paths.items() if option != ended}
        shares = self.logits(prompt).softmax(0)
        starts = (self.tokenizer.decode([token])[:1] for token in range(len(shares)))
        goes_on = torch.tensor([start.isalnum() or start in ("_", "\ufffd") for start in starts])
        probabilities = {ended: shares[~goes_on].sum().item()}
        for onward in {path[len(prompt)] for path in longer.values()}:
            text, share = self.tokenizer.decode([onward]), shares[onward].item()
            sharing = {option: path for option, path in longer.items() if path[len(prompt)] == onward}
            if text == "_":
                # After an underscore alone, the model may still leave the word there.
                after = self.logits([*prompt, onward]).softmax(0)
                probabilities[ended] += share * after[~goes_on].sum().item()
                probabilities |= {
                    option: share * after[path[len(prompt) + 1]].item() for option, path in sharing.items()
                }
            elif text.startswith("_") and len(sharing) == 1:
                probabilities |= dict.fromkeys(sharing, share)
            else:
                raise ValueError("this handles only labels that go on with an underscore, and part ways right after it")
        return probabilities

    def decide(self, state: Json, question: Json, readout: str) -> Json:
        turn, labels = wording(state, question, readout)
        prompt = self.ids(turn, "Answer:")
        paths = [self.ids(turn, f"Answer: {label}") for label in labels]
        reads: list[Json] = []
        probabilities = self.walk(dict(enumerate(paths)), len(prompt), reads)
        generated = self.model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=4)[0, len(prompt) :]
        return reads[0] | {
            "probabilities": [probabilities[option] / sum(probabilities.values()) for option in range(len(labels))],
            "generated": self.tokenizer.decode(generated),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=MODELS, help="the 3B model needs 13 GB of memory")
    fixtures = parser.parse_args().models
    torch.set_grad_enabled(False)
    request = json.loads((FIXTURES / "smollm2/request.json").read_text(encoding="utf-8"))
    for fixture in fixtures:
        name = MODELS[fixture]
        reader = Reader(name)
        reference: Json = {"model": name}
        for readout in ("names", "letters"):
            questions = request["questions"].items()
            reference[readout] = {
                key: reader.decide(request["state"], question, readout) for key, question in questions
            }
        (FIXTURES / f"{fixture}.json").write_text(json.dumps(reference) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
