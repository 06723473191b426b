"""Measures what a shared prefix gains over independent prompts, beside what the token counts predict."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import mean, median

import numpy as np
from engines import TIMED, WARM_UP_TOKENS, Engines
from peers import LlamaCpp
from protocol import Request, Worker
from report import print_table, progress
from tuning import Tuner
from workloads import random_request


@dataclass(frozen=True)
class Study:
    model: str
    form: str
    state_tokens: int
    question_tokens: int
    questions: list[int]
    sample: int
    repeats: int


@dataclass
class Timings:
    worker: Worker
    shared: list[float] = field(default_factory=list)
    independent: list[float] = field(default_factory=list)
    logit_gap: float = 0.0

    def take_turn(self, request: Request, sample: int) -> None:
        """Times the whole request, and `sample` of its questions alone; all are equally long, so that time scales."""
        together = self.worker.ask(request)
        alone = [self.worker.ask(request.alone(index)) for index in range(sample)]
        self.shared.append(together.seconds)
        self.independent.append(mean(reply.seconds for reply in alone) * len(request.suffixes))
        gap = np.abs(np.concatenate([reply.logits for reply in alone]) - together.logits[:sample]).max()
        self.logit_gap = max(self.logit_gap, float(gap))
        progress(f"  {self.worker.name}: {self.shared[-1]:.2f} s shared, {self.independent[-1]:.2f} s independent")


def table_line(request: Request, sample: int, timings: Timings) -> dict[str, str]:
    questions = len(request.suffixes)
    predicted = questions * request.alone(0).tokens / request.tokens
    speedup = median(timings.independent) / median(timings.shared)
    return {
        "Questions": str(questions),
        "Engine": timings.worker.name,
        "Settings": timings.worker.settings,
        "Shared, s": f"{median(timings.shared):.2f}",
        "Independent, s": f"{median(timings.independent):.2f}" + (f" (from {sample})" if sample < questions else ""),
        "Speedup": f"{speedup:.2f}x",
        "Predicted": f"{predicted:.2f}x",
        "Share of predicted": f"{speedup / predicted:.0%}",
        "Logit gap to independent": f"{timings.logit_gap:.2g}",
    }


def run_sharing(engines: Engines, study: Study) -> None:
    checkpoint = engines.checkpoint(study.model)
    requests = [random_request(checkpoint, study.state_tokens, n, study.question_tokens) for n in study.questions]
    print(
        f"{TIMED[study.model]} in {study.form}; a state of {study.state_tokens} tokens "
        f"and questions of {study.question_tokens}.\n"
    )
    tuner = Tuner(engines)
    # OpenVINO's worker shares nothing.
    peers = [peer for peer in engines.peers if isinstance(peer, LlamaCpp)]
    tuned = [(peer, tuner.best(peer, study.model, study.form, requests[-1])) for peer in peers]
    lines = []
    with ExitStack() as stack:
        workers = [stack.enter_context(engines.isolab(study.model, study.form))] if engines.worker else []
        for peer, settings in tuned:
            workers.append(stack.enter_context(engines.peer(peer, study.model, study.form, requests, settings)))
        for worker in workers:
            worker.ask(requests[0].opening(WARM_UP_TOKENS))
        for request in requests:
            progress(f"{len(request.suffixes)} questions")
            sample = min(study.sample, len(request.suffixes))
            arms = [Timings(worker) for worker in workers]
            for repeat in range(study.repeats):
                for arm in arms[:: -1 if repeat % 2 else 1]:
                    arm.take_turn(request, sample)
            lines += [table_line(request, sample, arm) for arm in arms]
    print_table(lines)
