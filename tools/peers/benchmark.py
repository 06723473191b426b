"""Compares isolab with other engines on the same model, tokens and threads."""

import argparse
import os
import subprocess
from pathlib import Path

from accuracy import FORMATS, run_accuracy
from engines import GGUF_FORMATS, SMOL, TIMED, WIDE, Engines
from peers import IkLlamaCpp, LlamaCpp, OpenVino, Peer
from prefill import DEFAULT_ROWS, Effort, Row, run_prefill
from protocol import BenchmarkError
from report import processor
from sharing import Study, run_sharing


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--worker", type=Path, help="isolab's worker program; without it only the peers run")
    shared.add_argument("--llama-cpp", type=Path, help="a llama.cpp source folder")
    shared.add_argument("--ik-llama-cpp", type=Path, help="an ik_llama.cpp source folder")
    shared.add_argument("--llama-build", default="build", help="the build folder in each, with shared libraries")
    shared.add_argument("--openvino", type=Path, help="a Python that has OpenVINO")
    shared.add_argument("--files", type=Path, required=True, help="where quantised_models.py wrote its files")
    shared.add_argument("--threads", type=count, default=os.cpu_count())
    shared.add_argument("--kernels", help="hold isolab to one instruction set, such as avx2")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    prefill = commands.add_parser("prefill", parents=[shared], help="tokens per second on one prompt")
    prefill.add_argument("--rows", nargs="+", type=Row.parse, default=DEFAULT_ROWS, help="such as smol360:q8_0:512")
    prefill.add_argument("--earlier-worker", type=Path, help="the worker of another commit, to time beside this one")
    prefill.add_argument("--repeats", type=count, default=2)
    prefill.add_argument("--slow-factor", type=float, default=2.5, help="a peer this far behind another runs once")
    prefill.add_argument("--patience", type=float, default=30, help="the most seconds that its one run may take")
    prefill.add_argument("--tune-each-row", action="store_true", help="tune the peers anew for every row")

    sharing = commands.add_parser("sharing", parents=[shared], help="the speedup from sharing a state")
    sharing.add_argument("--model", choices=TIMED, default="smol360")
    sharing.add_argument("--format", choices=["bf16", *GGUF_FORMATS], default="q8_0")
    sharing.add_argument("--state-tokens", type=count, default=512)
    sharing.add_argument("--question-tokens", type=count, default=24)
    sharing.add_argument("--questions", nargs="+", type=count, default=[16, 64])
    sharing.add_argument("--sample", type=count, default=2, help="independent prompts timed in each repeat")
    sharing.add_argument("--repeats", type=count, default=2)

    accuracy = commands.add_parser("accuracy", parents=[shared], help="distance from transformers in f32")
    accuracy.add_argument("--models", nargs="+", choices=[*SMOL, *WIDE], default=["smol360", *WIDE])
    accuracy.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    return parser


def chosen_peers(options: argparse.Namespace) -> list[Peer]:
    sources = ((LlamaCpp, options.llama_cpp), (IkLlamaCpp, options.ik_llama_cpp))
    peers: list[Peer] = [kind(source, source / options.llama_build) for kind, source in sources if source]
    return [*peers, OpenVino(options.openvino)] if options.openvino else peers


def run(options: argparse.Namespace) -> None:
    worker = options.worker and options.worker.resolve()
    engines = Engines(worker, chosen_peers(options), options.files, options.threads, options.kernels)
    print(f"{processor()}; threads: {options.threads}.\n")
    if options.command == "prefill":
        engines.earlier_worker = options.earlier_worker and options.earlier_worker.resolve()
        effort = Effort(options.repeats, options.slow_factor, options.patience, options.tune_each_row)
        run_prefill(engines, options.rows, effort)
    elif options.command == "sharing":
        sizes = options.state_tokens, options.question_tokens, options.questions
        run_sharing(engines, Study(options.model, options.format, *sizes, options.sample, options.repeats))
    else:
        run_accuracy(engines, options.models, options.formats)


def main() -> None:
    parser = build_parser()
    try:
        run(parser.parse_args())
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
