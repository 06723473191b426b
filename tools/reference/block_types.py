"""Writes `fixtures/gguf/types.gguf`, a tensor of each storage type, and `types.safetensors`, their decoded values."""

import ctypes
from typing import Any

import numpy as np
from checkpoint import FIXTURES
from llama_source import LlamaSource, argument_parser
from numpy.typing import NDArray
from safetensors.numpy import save_file

TYPES = "F32 F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q1_0 Q2_0 IQ4_NL IQ4_XS"
ROWS, COLUMNS = 3, 512


def encode(llama: LlamaSource, weights: NDArray[np.float32], kind: Any) -> NDArray[np.uint8]:
    """Encodes with ggml itself, since the Python package cannot write K-quants."""
    quantize = llama.library("ggml-base").ggml_quantize_chunk
    quantize.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]
    quantize.restype = ctypes.c_size_t
    packed = np.zeros(llama.gguf.quant_shape_to_byte_shape(weights.shape, kind), np.uint8)
    if quantize(kind, weights.ctypes.data, packed.ctypes.data, 0, *weights.shape, None) != packed.size:
        raise RuntimeError(f"ggml and the gguf package disagree on the size of {kind.name}")
    return packed


def main() -> None:
    llama = argument_parser(__doc__).parse_args().llama_cpp
    source = np.random.default_rng(0)
    writer = llama.gguf.GGUFWriter(FIXTURES / "gguf/types.gguf", "types")
    decoded = {}
    for name in TYPES.split():
        kind = llama.gguf.GGMLQuantizationType[name]
        # Each run of 16 has a spread of its own, so that the sub-block scales use all their bits.
        spread = source.uniform(0.05, 1.0, (ROWS, COLUMNS // 16)).repeat(16, axis=1)
        packed = encode(llama, (spread * source.standard_normal((ROWS, COLUMNS))).astype(np.float32), kind)
        if name == "Q2_0":
            # The format allows code 3, twice the scale, though the quantiser never writes it.
            packed[-1, -1] = 0b11_10_01_00
        writer.add_tensor(name, packed, raw_dtype=kind)
        decoded[name] = llama.gguf.dequantize(packed, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    save_file(decoded, FIXTURES / "gguf/types.safetensors")


if __name__ == "__main__":
    main()
