"""The peers that have settings to tune: llama.cpp, ik_llama.cpp and OpenVINO."""

import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from protocol import BenchmarkError

HERE = Path(__file__).resolve().parent

Value = str | int | bool
Settings = dict[str, Value]
# The values of each setting. The first is the one that is used where nothing is tuned.
Choices = dict[str, list[Value]]


class Peer(ABC):
    name: ClassVar[str]
    formats: ClassVar[tuple[str, ...]] = ("bf16", "q8_0", "q4_k_m")
    # The settings whose best value depends on the weights, and those whose best depends on the prompt's length.
    by_weights: ClassVar[Choices] = {}
    by_length: ClassVar[Choices] = {}

    @property
    def defaults(self) -> Settings:
        return {name: values[0] for name, values in (self.by_weights | self.by_length).items()}

    def file_name(self, model: str, form: str) -> str:
        return f"{model}-{form}.gguf"

    @property
    @abstractmethod
    def command(self) -> list[str]:
        """The worker, which takes a model and its settings after these words."""


@dataclass
class LlamaCpp(Peer):
    source: Path
    build: Path

    name = "llama.cpp"
    worker: ClassVar[str] = "llama_worker"
    by_length: ClassVar[Choices] = {"attention": ["flash", "plain"], "ubatch": [512, 128, 256, 1024, 2048]}

    @cached_property
    def command(self) -> list[str]:
        """Compiles our worker beside the library, unless it is up to date."""
        library = next(self.build.resolve().glob("*/libllama.*"), None)
        if not library:
            raise BenchmarkError(f"{self.build} holds no libllama; build {self.name} with -DBUILD_SHARED_LIBS=ON")
        source, program = HERE / f"{self.worker}.cpp", library.parent / f"isolab-{self.worker}"
        newest = max(path.stat().st_mtime for path in (source, HERE / "worker.hpp", library))
        if not program.exists() or program.stat().st_mtime < newest:
            includes = [f"-isystem{self.source / folder}" for folder in ("include", "ggml/include", "vendor")]
            linking = [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lllama"]
            compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-O1", "-Wall", "-Wextra"]
            subprocess.run([*compiler, *includes, str(source), "-o", str(program), *linking], check=True)
        return [str(program)]


class IkLlamaCpp(LlamaCpp):
    name = "ik_llama.cpp"
    worker = "ik_worker"
    by_weights: ClassVar[Choices] = {"repack": [True, False]}
    by_length: ClassVar[Choices] = LlamaCpp.by_length | {"attention": ["flash", "flash with 8-bit keys", "plain"]}


@dataclass
class OpenVino(Peer):
    """It runs its own 8-bit and 4-bit exports of the checkpoint, in place of the GGUF files."""

    python: Path

    name = "OpenVINO"
    formats = ("q8_0", "q4_k_m")
    by_weights: ClassVar[Choices] = {
        # Left to itself, it computes in bf16 where the processor can.
        "floats": ["its own choice", "f32"],
        "activation groups": ["64", "32", "128", "256", "token", "none"],
    }

    def file_name(self, model: str, form: str) -> str:
        return f"{model}-{'int8' if form == 'q8_0' else 'int4'}-openvino"

    @property
    def command(self) -> list[str]:
        return [str(self.python), str(HERE / "openvino_worker.py")]
