"""The command line: writes one JSONL file per domain."""

import argparse
from pathlib import Path

from . import agent_steps, incidents, messages, orders, tickets
from .rows import MAX_QUESTIONS, lines

DOMAINS = (incidents.DOMAIN, tickets.DOMAIN, orders.DOMAIN, agent_steps.DOMAIN)
QUICKSTART_STATES = 36


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.generate",
        description="Write the synthetic datasets. The defaults reproduce the committed files.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=0, help="decides the facts and the wording")
    parser.add_argument("--states", type=int, default=100, help="states per file")
    parser.add_argument("--questions", type=int, default=32, help=f"questions per state, up to {MAX_QUESTIONS}")
    parser.add_argument("--out", type=Path, default=Path("datasets"), help="folder to write to")
    args = parser.parse_args()
    if args.states < 1:
        parser.error(f"--states is {args.states}; give 1 or more")
    if not 1 <= args.questions <= MAX_QUESTIONS:
        parser.error(f"--questions is {args.questions}; give 1 to {MAX_QUESTIONS}")

    files = [(domain, args.states, args.questions) for domain in DOMAINS]
    files.append((messages.DOMAIN, QUICKSTART_STATES, len(messages.FACTS)))
    for domain, states, questions in files:
        path = args.out / f"{domain.name}.jsonl"
        try:
            args.out.mkdir(parents=True, exist_ok=True)
            with path.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(lines(domain, args.seed, states, questions))
        except OSError as error:
            parser.error(f"cannot write {path}: {error.strerror}; give --out a folder that you can write to")
        print(path)


if __name__ == "__main__":
    main()
