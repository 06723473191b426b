"""Runs the converter and the quantiser of a llama.cpp source folder that has been built in its `build/`."""

import argparse
import ctypes
import importlib
import runpy
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

PRE_TOKENIZERS = {
    "llama": "smollm",
    "llama3": "llama-bpe",
    "smollm3": "smaug-bpe",
    "qwen2": "qwen2",
    "qwen3": "qwen2",
    "qwen3_5": "qwen35",
}
ERROR_LEVEL = 4


class QuantizeSettings(ctypes.Structure):
    """The start of `llama_model_quantize_params`, with room for the fields that keep their defaults."""

    _fields_ = (("threads", ctypes.c_int32), ("file_type", ctypes.c_int32), ("defaults", ctypes.c_uint64 * 64))


def log_errors(level: int, text: bytes, _: int) -> None:
    if level == ERROR_LEVEL:
        sys.stderr.buffer.write(text)


# Kept for the life of the process, since the library holds on to it.
LOGGER = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)(log_errors)


class LlamaSource:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / "convert_hf_to_gguf.py").is_file():
            raise argparse.ArgumentTypeError(f"{folder} holds no convert_hf_to_gguf.py")
        # The folder's own copy of the package knows types that the released one does not.
        sys.path[:0] = [str(self.folder / "gguf-py"), str(self.folder)]
        self.gguf: Any = importlib.import_module("gguf")

    def convert(self, checkpoint: Path, target: Path, *options: str, family: str | None = None) -> None:
        """Converts a checkpoint. A tiny one needs its `family`, as the converter knows tokenizers by their hash."""
        target.parent.mkdir(parents=True, exist_ok=True)
        script = str(self.folder / "convert_hf_to_gguf.py")
        arguments = [script, str(checkpoint), "--outfile", str(target), "--model-name", target.stem, *options]
        with ExitStack() as patches:
            patches.enter_context(mock.patch("sys.argv", arguments))
            # Left alone, the converter logs a line per tensor.
            patches.enter_context(mock.patch("logging.basicConfig"))
            if family in PRE_TOKENIZERS:
                lookup = "conversion.base.TextModel.get_vocab_base_pre"
                patches.enter_context(mock.patch(lookup, return_value=PRE_TOKENIZERS[family]))
            runpy.run_path(script, run_name="__main__")

    def library(self, name: str) -> ctypes.CDLL:
        return ctypes.CDLL(str(self.folder / f"build/bin/lib{name}.{'dylib' if sys.platform == 'darwin' else 'so'}"))

    def quantize(self, source: Path, target: Path, kind: str) -> None:
        """Makes the one call that `llama-quantize` wraps, which spares building that program and its dependencies."""
        llama = self.library("llama")
        llama.llama_log_set(LOGGER, None)
        llama.llama_backend_init()
        llama.llama_model_quantize_default_params.restype = QuantizeSettings
        settings = llama.llama_model_quantize_default_params()
        settings.file_type = self.gguf.LlamaFileType[f"MOSTLY_{kind.upper()}"]
        if llama.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)) != 0:
            raise RuntimeError(f"llama.cpp could not quantise {source}")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("llama_cpp", type=LlamaSource, help="a llama.cpp source folder, built in its build/")
    return parser
