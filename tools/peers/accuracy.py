"""Measures how far each engine's answers lie from those of transformers in f32, on the same token ids."""

from dataclasses import dataclass

import numpy as np
from engines import GGUF_FORMATS, SMOL, Engines
from numpy.typing import NDArray
from peers import LlamaCpp
from protocol import Request, Worker
from report import print_table, progress
from scipy.special import softmax
from workloads import random_request, text_requests

FORMATS = ["f32", "bf16", "int8", "w8a8", "q8_0", "q4_k_m"]


@dataclass(frozen=True)
class Distance:
    """Means over decisions: of the labels' absolute logit error, and of the largest change in a probability."""

    logit: float
    drift: float
    flips: int

    @staticmethod
    def between(logits: NDArray[np.float64], reference: NDArray[np.float64]) -> "Distance":
        return Distance(
            logit=float(np.abs(logits - reference).mean()),
            drift=float(np.abs(softmax(logits, axis=1) - softmax(reference, axis=1)).max(axis=1).mean()),
            flips=int((logits.argmax(axis=1) != reference.argmax(axis=1)).sum()),
        )


def all_logits(worker: Worker, requests: list[Request]) -> NDArray[np.float64]:
    with worker:
        return np.concatenate([worker.ask(request).logits for request in requests])


def engine_logits(engines: Engines, model: str, form: str, requests: list[Request]) -> dict[str, NDArray[np.float64]]:
    logits = {}
    if engines.worker:
        logits["isolab"] = all_logits(engines.isolab(model, form), requests)
    if form == "bf16":
        logits["PyTorch"] = all_logits(engines.pytorch(model, form), requests)
    # OpenVINO runs other weights, so its distance would say nothing of its arithmetic.
    for peer in filter(lambda peer: isinstance(peer, LlamaCpp), engines.peers_for(form)):
        logits[peer.name] = all_logits(engines.peer(peer, model, form, requests, peer.defaults), requests)
    return logits


def model_lines(engines: Engines, model: str, formats: list[str]) -> list[dict[str, str]]:
    checkpoint = engines.checkpoint(model)
    if model in SMOL:
        requests = text_requests(checkpoint)
    else:
        requests = [random_request(checkpoint, 40, 16, 12, seed) for seed in range(8)]
    reference = all_logits(engines.pytorch(model, "f32"), requests)
    lines = []
    for form in formats:
        progress(f"{model}:{form}")
        logits = engine_logits(engines, model, form, requests)
        # The file's own weights in f32 show what an engine's arithmetic adds to their rounding.
        is_packed = engines.worker and form in GGUF_FORMATS
        widened = all_logits(engines.isolab(model, form, "f32"), requests) if is_packed else None
        if widened is not None:
            logits["The file in f32"] = widened
        distances = {name: Distance.between(values, reference) for name, values in logits.items()}
        for name, distance in distances.items():
            line = {
                "Model": SMOL.get(model, model),
                "Format": form,
                "Engine": name,
                "Mean logit distance": f"{distance.logit:.3g}",
                "Mean drift": f"{distance.drift:.3g}",
                "Flips": f"{distance.flips} of {len(reference)}",
            }
            if widened is not None:
                line["Drift from the file in f32"] = f"{Distance.between(logits[name], widened).drift:.3g}"
            if name != "isolab" and (ours := distances.get("isolab")):
                line["isolab's distance"] = f"{ours.logit / distance.logit:.2f}x"
                line["isolab's drift"] = f"{ours.drift / distance.drift:.2f}x"
            lines.append(line)
    return lines


def run_accuracy(engines: Engines, models: list[str], formats: list[str]) -> None:
    lines = []
    try:
        for model in models:
            lines += model_lines(engines, model, formats)
    finally:
        print_table(lines)
