"""Talks to an engine that runs as a long-lived worker, one JSON line each way.

A worker prints `{"ready": true, ...}` once loaded, and then answers each `Request` with a `Reply` from an empty cache.
It keeps its own clock, so that neither loading nor the pipe is measured.
"""

import json
import os
import subprocess
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


class BenchmarkError(Exception):
    """A fault that the person running the benchmark can cure."""


@dataclass(frozen=True)
class Request:
    prefix: list[int]
    suffixes: list[list[int]]
    label_ids: list[int]

    @property
    def tokens(self) -> int:
        """How many tokens are computed when the prefix is shared."""
        return len(self.prefix) + sum(map(len, self.suffixes))

    def alone(self, index: int) -> "Request":
        return Request(self.prefix, [self.suffixes[index]], self.label_ids)

    def opening(self, tokens: int) -> "Request":
        """A plain prefill of this request's first tokens."""
        prompt = (self.prefix + self.suffixes[0])[:tokens]
        return Request(prompt[:-1], [prompt[-1:]], self.label_ids)


@dataclass(frozen=True)
class Reply:
    seconds: float
    logits: NDArray[np.float64]


class Worker:
    def __init__(self, name: str, command: list[str], environment: dict[str, str], settings: str = "") -> None:
        self.name = name
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | environment
        )
        self.ready = self.read()
        self.settings = settings or str(self.ready.get("kernels", ""))

    def read(self) -> dict[str, Any]:
        assert self.process.stdout
        # ik_llama.cpp prints its own progress on the same stream.
        line = next((line for line in self.process.stdout if line.startswith("{")), None)
        if not line:
            raise BenchmarkError(f"the {self.name} worker stopped with status {self.process.wait()}")
        message: dict[str, Any] = json.loads(line)
        return message

    def ask(self, request: Request) -> Reply:
        print(json.dumps(asdict(request)), file=self.process.stdin, flush=True)
        message = self.read()
        logits = np.array(message["logits"], np.float64)
        if logits.shape != (len(request.suffixes), len(request.label_ids)) or not np.isfinite(logits).all():
            raise BenchmarkError(f"{self.name} returned logits that are missing or not finite")
        return Reply(message["seconds"], logits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()
