"""Trains a LoRA adapter on what `isolab export` wrote, and saves it as EXPORT/adapter.

The loss is the cross-entropy of the distribution that isolab reads: a softmax over the labels' own tokens.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, get_linear_schedule_with_warmup

EXPORT_FORMAT = 1


@dataclass
class Read:
    """One place where labels part ways. `weights` is how much of the target goes on with each of `ids`."""

    tokens: list[int]
    ids: list[int]
    weights: list[float]
    stop: float | None


Lesson = list[Read]


def load(path: Path) -> list[Lesson]:
    with path.open(encoding="utf-8") as lines:
        prompts = [json.loads(line) for line in lines]
    return [
        [
            Read(one["prompt_ids"] + read["after"], read["ids"], read["weights"], read.get("stop"))
            for read in one["reads"]
        ]
        for one in prompts
    ]


def read_loss(logits: torch.Tensor, read: Read) -> torch.Tensor:
    weights = torch.tensor(read.weights, device=logits.device)
    if read.stop is None:
        return -(weights * logits[read.ids].log_softmax(0)).sum()
    # One label is the start of another here. Any token that leads to no longer label ends it.
    log_probabilities = logits.log_softmax(0)
    longer = torch.tensor(read.ids, device=logits.device)
    stopping = log_probabilities.index_fill(0, longer, -torch.inf).logsumexp(0)
    return -(weights * log_probabilities[read.ids]).sum() - read.stop * stopping


def summed_loss(model: torch.nn.Module, lessons: list[Lesson], device: str) -> torch.Tensor:
    reads = [read for lesson in lessons for read in lesson]
    # Padding follows each prompt, where a causal model never looks, so it needs no mask.
    tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(read.tokens) for read in reads], batch_first=True)
    ends = sorted({len(read.tokens) - 1 for read in reads})
    logits = model(input_ids=tokens.to(device), logits_to_keep=torch.tensor(ends, device=device)).logits.float()
    losses = [read_loss(logits[row, ends.index(len(read.tokens) - 1)], read) for row, read in enumerate(reads)]
    return torch.stack(losses).sum()


def batches(lessons: list[Lesson], size: int) -> list[list[Lesson]]:
    return [lessons[start : start + size] for start in range(0, len(lessons), size)]


def mean_loss(model: torch.nn.Module, lessons: list[Lesson], args: argparse.Namespace) -> float:
    model.eval()
    with torch.no_grad(), torch.autocast(args.device, torch.bfloat16, enabled=args.bf16):
        total = sum(summed_loss(model, batch, args.device).item() for batch in batches(lessons, args.batch))
    return float(total) / len(lessons)


def train(model: torch.nn.Module, lessons: list[Lesson], args: argparse.Namespace) -> None:
    steps = args.epochs * len(batches(lessons, args.batch))
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=args.rate)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    shuffler = random.Random(args.seed)
    model.train()
    for epoch in range(1, args.epochs + 1):
        for step, batch in enumerate(batches(shuffler.sample(lessons, len(lessons)), args.batch), 1):
            with torch.autocast(args.device, torch.bfloat16, enabled=args.bf16):
                loss = summed_loss(model, batch, args.device) / len(batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if step % 10 == 0:
                print(f"epoch {epoch}, step {step}: loss {loss.item():.3f}", flush=True)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("export", type=Path, help="the folder that `isolab export` wrote")
    parser.add_argument("--model", help="the weights to train, where the export's model is a GGUF file of them")
    parser.add_argument("--epochs", type=int, default=1, help="passes over the training prompts")
    parser.add_argument("--batch", type=int, default=8, help="prompts in a step")
    parser.add_argument("--rate", type=float, default=5e-4, help="the highest learning rate")
    parser.add_argument("--rank", type=int, default=8, help="of each update")
    parser.add_argument("--seed", type=int, default=0, help="of the first weights and the order")
    parser.add_argument("--bf16", action="store_true", help="multiply in BF16, which recent processors do faster")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu", help="cpu, cuda or mps")
    return parser.parse_args()


def main() -> None:
    args = arguments()
    export = json.loads((args.export / "export.json").read_text(encoding="utf-8"))
    if export["format"] != EXPORT_FORMAT:
        raise SystemExit(f"the export has format {export['format']}, and this script reads {EXPORT_FORMAT}")
    if (args.export / "adapter").exists():
        raise SystemExit(f"{args.export / 'adapter'} is there already; move it away to train another")
    if args.model is None and ".gguf" in export["model"]:
        raise SystemExit("a GGUF file cannot be trained; name the weights that it was made from with --model")
    # A hub id may have a revision after an @, which the export also gives apart.
    own_name = export["model"].split("@")[0] if export["revision"] else export["model"]
    name, revision = (args.model, None) if args.model else (own_name, export["revision"])

    torch.manual_seed(args.seed)
    base = AutoModelForCausalLM.from_pretrained(name, revision=revision, dtype=torch.float32)
    config = LoraConfig(r=args.rank, lora_alpha=2 * args.rank, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(base, config, revision=revision).to(args.device)
    held_out = load(args.export / "held-out.jsonl")
    if held_out:
        print(f"held-out loss before: {mean_loss(model, held_out, args):.4f}", flush=True)
    train(model, load(args.export / "train.jsonl"), args)
    if held_out:
        print(f"held-out loss after: {mean_loss(model, held_out, args):.4f}")
    model.save_pretrained(args.export / "adapter")
    print(f"adapter: {args.export / 'adapter'}\nTo judge it: isolab run {args.export / 'evaluate.yaml'}")


if __name__ == "__main__":
    main()
