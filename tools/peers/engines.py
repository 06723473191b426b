"""Starts each engine's worker on a model in a given format, with the same number of threads."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import snapshot_download
from peers import HERE, Peer, Settings
from protocol import BenchmarkError, Request, Worker

SMOL = {"smol135": "135M", "smol360": "360M", "smol1700": "1.7B"}
WIDE = ["wide-llama3", "wide-smollm3", "wide-qwen2", "wide-qwen3", "wide-qwen3_5", "wide-gemma3", "wide-gemma4"]
# The models that are large enough to time, with their titles.
TIMED = {name: f"SmolLM2-{size}" for name, size in SMOL.items()} | {"shape-qwen3_5": "Random, as Qwen3.5-0.8B"}
GGUF_FORMATS = ["q8_0", "q4_k_m"]
WARM_UP_TOKENS = 64


@dataclass
class Engines:
    worker: Path | None
    peers: list[Peer]
    files: Path
    threads: int
    kernels: str | None
    earlier_worker: Path | None = None
    downloaded: dict[str, Path] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        threads = {name: str(self.threads) for name in ("RAYON_NUM_THREADS", "CANDLE_NUM_THREADS", "OMP_NUM_THREADS")}
        kernels = {"ISOLAB_KERNELS": self.kernels} if self.kernels else {}
        limit = {"avx2": "AVX2", "avx2-vnni": "AVX2_VNNI"}.get(self.kernels or "")
        openvino = {"ONEDNN_MAX_CPU_ISA": limit} if limit else {}
        return threads | kernels | openvino | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}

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
            raise BenchmarkError(f"{path} is missing; tools/peers/README.md says how to make it")
        return path

    def peak(self) -> dict[str, float]:
        """The processor's rate of multiply-adds in Gop/s, for each arithmetic that it has."""
        if not self.worker:
            return {}
        output = subprocess.check_output([str(self.worker), "--peak"], env=os.environ | self.environment)
        return {arithmetic: rate for arithmetic, rate in json.loads(output).items() if rate}

    def isolab(self, model: str, form: str, packed_precision: str = "native", earlier: bool = False) -> Worker:
        packed = form in GGUF_FORMATS
        path = self.made_file(f"{model}-{form}.gguf") if packed else self.checkpoint(model)
        name, program = ("isolab, earlier", self.earlier_worker) if earlier else ("isolab", self.worker)
        return self.rust_worker(name, program, "isolab", path, packed_precision if packed else form)

    def candle(self, model: str) -> Worker:
        return self.rust_worker("Candle", self.worker, "candle", self.checkpoint(model), "f32")

    def rust_worker(self, name: str, program: Path | None, engine: str, path: Path, precision: str) -> Worker:
        command = [str(program), "--engine", engine, "--model", str(path), "--precision", precision]
        return Worker(name, command, self.environment)

    def pytorch(self, model: str, form: str) -> Worker:
        command = [sys.executable, str(HERE / "torch_worker.py"), str(self.checkpoint(model)), form, str(self.threads)]
        return Worker("PyTorch", command, self.environment)

    def peers_for(self, form: str) -> list[Peer]:
        return [peer for peer in self.peers if form in peer.formats]

    def peer(self, peer: Peer, model: str, form: str, requests: list[Request], settings: Settings) -> Worker:
        """Starts a peer with a context that is just large enough for `requests`."""
        sizes: Settings = {
            "threads": self.threads,
            "context": max(WARM_UP_TOKENS, *(request.tokens for request in requests)),
            "sequences": max(len(request.suffixes) for request in requests),
        }
        command = [*peer.command, str(self.made_file(peer.file_name(model, form))), json.dumps(settings | sizes)]
        described = ", ".join(f"{name}: {value}" for name, value in settings.items())
        return Worker(peer.name, command, self.environment, described)
