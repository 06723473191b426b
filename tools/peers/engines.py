"""Starts each engine's worker on a model in a given format, with the same number of threads."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from huggingface_hub import snapshot_download
from protocol import BenchmarkError, Request, Worker
from report import progress

HERE = Path(__file__).resolve().parent
SMOL = {"smol135": "135M", "smol360": "360M", "smol1700": "1.7B"}
WIDE = ["wide-llama3", "wide-smollm3", "wide-qwen2", "wide-qwen3", "wide-qwen3_5", "wide-gemma3", "wide-gemma4"]
# The models that are large enough to time, with their titles.
TIMED = {name: f"SmolLM2-{size}" for name, size in SMOL.items()} | {"shape-qwen3_5": "Random, as Qwen3.5-0.8B"}
GGUF_FORMATS = ["q8_0", "q4_k_m"]
WARM_UP_TOKENS = 64


@dataclass(frozen=True)
class LlamaSettings:
    flash_attention: bool = True
    ubatch: int = 512

    def __str__(self) -> str:
        return f"flash attention {'on' if self.flash_attention else 'off'}, ubatch {self.ubatch}"


@dataclass
class Engines:
    worker: Path | None
    llama_source: Path
    llama_build: Path
    files: Path
    threads: int
    kernels: str | None
    downloaded: dict[str, Path] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        threads = {name: str(self.threads) for name in ("RAYON_NUM_THREADS", "CANDLE_NUM_THREADS", "OMP_NUM_THREADS")}
        kernels = {"ISOLAB_KERNELS": self.kernels} if self.kernels else {}
        return threads | kernels | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}

    def checkpoint(self, model: str) -> Path:
        if model not in SMOL:
            return self.made_file(model)
        wanted = ["config.json", "tokenizer*.json", "special_tokens_map.json", "model.safetensors"]
        if model not in self.downloaded:
            repository = f"HuggingFaceTB/SmolLM2-{SMOL[model]}-Instruct"
            self.downloaded[model] = Path(snapshot_download(repository, allow_patterns=wanted))
        return self.downloaded[model]

    def made_file(self, name: str) -> Path:
        path = self.files / name
        if not path.exists():
            raise BenchmarkError(f"{path} is missing; tools/reference/quantised_models.py writes it")
        return path

    def peak(self) -> dict[str, float]:
        """The processor's rate of multiply-adds in Gop/s, for each arithmetic that it has."""
        if not self.worker:
            return {}
        output = subprocess.check_output([str(self.worker), "--peak"], env=os.environ | self.environment)
        return {arithmetic: rate for arithmetic, rate in json.loads(output).items() if rate}

    def isolab(self, model: str, form: str) -> Worker:
        packed = form in GGUF_FORMATS
        path = self.made_file(f"{model}-{form}.gguf") if packed else self.checkpoint(model)
        return self.rust_worker("isolab", "isolab", path, "native" if packed else form)

    def candle(self, model: str) -> Worker:
        return self.rust_worker("Candle", "candle", self.checkpoint(model), "f32")

    def rust_worker(self, name: str, engine: str, path: Path, precision: str) -> Worker:
        command = [str(self.worker), "--engine", engine, "--model", str(path), "--precision", precision]
        return Worker(name, command, self.environment)

    def pytorch(self, model: str, form: str) -> Worker:
        command = [sys.executable, str(HERE / "torch_worker.py"), str(self.checkpoint(model)), form, str(self.threads)]
        return Worker("PyTorch", command, self.environment)

    def llama(self, model: str, form: str, requests: list[Request], settings: LlamaSettings) -> Worker:
        """Starts llama.cpp with a context that is just large enough for `requests`."""
        context = max(request.tokens for request in requests)
        sequences = max(len(request.suffixes) for request in requests)
        numbers = [self.threads, int(settings.flash_attention), settings.ubatch, context, sequences]
        command = [str(self.llama_driver), str(self.made_file(f"{model}-{form}.gguf")), *map(str, numbers)]
        return Worker("llama.cpp", command, self.environment, str(settings))

    def tune_llama(self, model: str, form: str, request: Request) -> LlamaSettings:
        """Tries flash attention on and off, then other batch sizes under the winner, once each."""
        seconds: dict[LlamaSettings, float] = {}

        def fastest(*candidates: LlamaSettings) -> LlamaSettings:
            for settings in candidates:
                with self.llama(model, form, [request], settings) as worker:
                    worker.ask(request.opening(WARM_UP_TOKENS))
                    seconds[settings] = worker.ask(request).seconds
                progress(f"tuning llama.cpp at {request.tokens} tokens: {settings}: {seconds[settings]:.2f} s")
            return min(seconds, key=seconds.__getitem__)

        flash = fastest(LlamaSettings(flash_attention=True), LlamaSettings(flash_attention=False)).flash_attention
        return fastest(LlamaSettings(flash, 128), LlamaSettings(flash, 256 if request.tokens <= 512 else 1024))

    @cached_property
    def llama_driver(self) -> Path:
        """Compiles our worker beside llama.cpp's own programs, unless it is up to date."""
        source, libraries = HERE / "llama_worker.cpp", self.llama_build.resolve() / "bin"
        library = next(libraries.glob("libllama.*"), None)
        if not library:
            raise BenchmarkError(f"{libraries} holds no libllama; build llama.cpp with -DBUILD_SHARED_LIBS=ON")
        driver = libraries / "isolab-llama-worker"
        if not driver.exists() or driver.stat().st_mtime < max(source.stat().st_mtime, library.stat().st_mtime):
            includes = [f"-I{self.llama_source / folder}" for folder in ("include", "ggml/include", "vendor")]
            linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lllama"]
            compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-O1", "-Wall", "-Wextra"]
            subprocess.run([*compiler, *includes, str(source), "-o", str(driver), *linking], check=True)
        return driver
