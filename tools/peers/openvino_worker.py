"""Answers the benchmark's requests with OpenVINO, one prompt at a time. Usage: openvino_worker.py FOLDER SETTINGS"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from openvino import opset13

# OpenVINO's own numbers for no rounding of activations, and for one scale for each token.
GROUP_SIZES = {"none": 0, "token": 2**64 - 1}


def read_last_token_only(model: Any) -> None:
    """Cuts the LM head's input to the last token, as OpenVINO's own generation pipeline does."""
    head = model.get_results()[0].input_value(0).get_node()
    while head.get_type_name() != "MatMul":
        head = head.input_value(0).get_node()
    start, stop, step, axis = ([number] for number in (-1, 2**31 - 1, 1, 1))
    last = opset13.slice(head.input_value(0), start, stop, step, axis)
    head.input(0).replace_source_output(last.output(0))
    model.validate_nodes_and_infer_types()


def label_logits(session: Any, tokens: list[int], labels: list[int]) -> list[float]:
    session.reset_state()
    inputs = {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": np.arange(len(tokens), dtype=np.int64)[None],
        "beam_idx": np.zeros(1, np.int32),
    }
    return [float(logit) for logit in session.infer(inputs)[0][0, -1, labels]]


def main() -> None:
    folder, settings = Path(sys.argv[1]), json.loads(sys.argv[2])
    core = openvino.Core()
    model = core.read_model(folder / "openvino_model.xml")
    read_last_token_only(model)
    groups = settings["activation groups"]
    options = {
        "INFERENCE_NUM_THREADS": settings["threads"],
        "PERFORMANCE_HINT": "LATENCY",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": str(GROUP_SIZES.get(groups, groups)),
    }
    if settings["floats"] == "f32":
        options["INFERENCE_PRECISION_HINT"] = "f32"
    session = core.compile_model(model, "CPU", options).create_infer_request()
    print(json.dumps({"ready": True}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        start = time.perf_counter()
        prompts = [request["prefix"] + suffix for suffix in request["suffixes"]]
        logits = [label_logits(session, prompt, request["label_ids"]) for prompt in prompts]
        print(json.dumps({"seconds": time.perf_counter() - start, "logits": logits}), flush=True)


if __name__ == "__main__":
    main()
