"""Measures prefill speed: isolab and its peers take turns on the same weights and tokens."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from engines import GGUF_FORMATS, TIMED, WARM_UP_TOKENS, Engines
from protocol import Reply, Request, Worker
from report import print_table, progress
from tuning import Tuner
from workloads import random_request

ARITHMETIC = {"f32": "f32", "bf16": "bf16"} | dict.fromkeys(GGUF_FORMATS, "int8")


@dataclass(frozen=True)
class Row:
    model: str
    form: str
    tokens: int

    @staticmethod
    def parse(text: str) -> "Row":
        model, form, tokens = text.split(":")
        if model not in TIMED or form not in ARITHMETIC or int(tokens) < 1:
            raise ValueError(text)
        return Row(model, form, int(tokens))


DEFAULT_ROWS = [
    Row(model, form, tokens) for model in ("smol360", "smol1700") for form in GGUF_FORMATS for tokens in (512, 2048)
]
# A turn repeats a shorter request until this much time has gone, and counts their median.
LEAST_TURN_SECONDS = 1.0


@dataclass(frozen=True)
class Effort:
    """How much time a run may spend."""

    repeats: int
    slow_factor: float
    patience_seconds: float
    tune_each_row: bool


@dataclass
class Arm:
    """One engine's measurements in one row."""

    worker: Worker
    warm_up_rate: float
    replies: list[Reply] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return median(self.rates) if self.rates else self.warm_up_rate

    @property
    def is_peer(self) -> bool:
        return not self.worker.name.startswith("isolab")


def warmed_up(worker: Worker, request: Request) -> Arm:
    # The first call pays for page faults and lazy set-up, so only the second says how fast the engine is.
    worker.ask(request.opening(WARM_UP_TOKENS // 8))
    opening = request.opening(WARM_UP_TOKENS)
    return Arm(worker, opening.tokens / worker.ask(opening).seconds)


def deserves_a_turn(arm: Arm, arms: list[Arm], tokens: int, effort: Effort) -> bool:
    """isolab and the fastest peer get every turn. A peer far behind another gets one, or none if it would take long."""
    best_peer = max((other.rate for other in arms if other.is_peer), default=0.0)
    if not arm.is_peer or arm.rate * effort.slow_factor > best_peer:
        return True
    return not arm.rates and tokens / arm.rate <= effort.patience_seconds


def measure(workers: list[Worker], request: Request, effort: Effort) -> list[Arm]:
    arms = [warmed_up(worker, request) for worker in workers]
    for repeat in range(effort.repeats):
        # The order alternates, so that a machine that slows down favours nobody.
        for arm in arms[:: -1 if repeat % 2 else 1]:
            if deserves_a_turn(arm, arms, request.tokens, effort):
                turn = [arm.worker.ask(request)]
                while sum(reply.seconds for reply in turn) < LEAST_TURN_SECONDS:
                    turn.append(arm.worker.ask(request))
                arm.replies += turn
                arm.rates.append(request.tokens / median(reply.seconds for reply in turn))
                progress(f"  {arm.worker.name}: {arm.rates[-1]:.1f} tokens/s")
    return arms


def peak_cells(row: Row, ours: Arm, peak: dict[str, float]) -> dict[str, str]:
    """The share of peak, counting only work that isolab does: most of the last layer runs for one row alone."""
    model = ours.worker.ready
    done = 1 - model["last_layer_share"] * (row.tokens - 1) / row.tokens
    weights = done * model["weight_flops_per_token"] * row.tokens / 1e9
    attention = done * model["attention_flops_per_pair"] * row.tokens * (row.tokens + 1) / 2 / 1e9
    seconds = row.tokens / ours.rate
    # Without bf16 instructions, bf16 weights are multiplied in f32.
    limit = peak.get(ARITHMETIC[row.form], peak["f32"])
    return {"Share of peak": f"{(weights + attention) / limit / seconds:.1%}"}


def table_lines(row: Row, arms: list[Arm], peak: dict[str, float]) -> list[dict[str, str]]:
    ours = next((arm for arm in arms if arm.worker.name == "isolab"), None)
    lines = []
    for arm in arms:
        line = {
            "Model": TIMED[row.model],
            "Format": row.form,
            "Tokens": str(row.tokens),
            "Engine": arm.worker.name,
            "Settings": arm.worker.settings,
            "Tokens/s": f"{arm.rate:.1f}",
            "Runs": f"{len(arm.rates)}: {min(arm.rates):.1f} to {max(arm.rates):.1f}"
            if arm.rates
            else f"{WARM_UP_TOKENS} tokens only",
        }
        if arm is ours:
            line |= peak_cells(row, arm, peak)
        elif ours and arm.replies:
            # A wide gap would mean that the engines are not computing the same thing.
            gap = np.abs(arm.replies[0].logits - ours.replies[0].logits).max()
            line |= {"isolab's ratio": f"{ours.rate / arm.rate:.2f}x", "Logit gap": f"{gap:.2g}"}
        lines.append(line)
    return lines


def start_workers(engines: Engines, row: Row, request: Request, tuner: Tuner, stack: ExitStack) -> list[Worker]:
    tuned = [(peer, tuner.best(peer, row.model, row.form, request)) for peer in engines.peers_for(row.form)]
    workers = []
    if engines.worker:
        workers.append(stack.enter_context(engines.isolab(row.model, row.form)))
    if engines.earlier_worker:
        workers.append(stack.enter_context(engines.isolab(row.model, row.form, earlier=True)))
    if engines.worker and row.form == "f32":
        workers.append(stack.enter_context(engines.candle(row.model)))
    for peer, settings in tuned:
        workers.append(stack.enter_context(engines.peer(peer, row.model, row.form, [request], settings)))
    # A third f32 copy of the 1.7B model would take the workers past 20 GB.
    if row.form == "bf16" or (row.form == "f32" and row.model != "smol1700"):
        workers.append(stack.enter_context(engines.pytorch(row.model, row.form)))
    return workers


def run_prefill(engines: Engines, rows: list[Row], effort: Effort) -> None:
    peak = engines.peak()
    if peak:
        print("Peak, Gop/s: " + ", ".join(f"{name} {rate:.0f}" for name, rate in peak.items()) + ".\n")
    tuner = Tuner(engines, effort.tune_each_row)
    lines = []
    try:
        for row in rows:
            progress(f"{row.model}:{row.form}:{row.tokens}")
            request = random_request(engines.checkpoint(row.model), row.tokens - 1, 1, 1)
            with ExitStack() as stack:
                workers = start_workers(engines, row, request, tuner, stack)
                arms = measure(workers, request, effort)
            lines += table_lines(row, arms, peak)
            peers = sorted((arm for arm in arms if arm.is_peer), key=lambda arm: arm.rate)
            tuner.leader = peers[-1].worker.name if peers else None
    finally:
        # Rows that took minutes are worth having even if a later one fails.
        print_table(lines)
