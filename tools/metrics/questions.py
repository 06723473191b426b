"""Writes fixtures/questions.json: seeded answers to several questions, and what scikit-learn makes of them.

Run with `python tools/metrics/questions.py`; it needs numpy and scikit-learn.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

STATES = 60
# Each question's type, the rates of its expected answers, and the model's bias towards each option.
QUESTIONS = {
    "rare": ("noul", [0.12, 0.88], [0.0, 0.0]),
    "eager": ("noul", [0.2, 0.8], [3.0, 0.0]),
    "mute": ("noul", [0.15, 0.85], [-9.0, 0.0]),
    "tree": ("choice", [0.5, 0.3, 0.2], [0.0, 0.5, -9.0]),
    "age": ("score", [0.3, 0.0, 0.3, 0.4], [0.0, 0.0, 0.0, 0.0]),
}


def scores(kind: str, expected: Integers, probabilities: Floats) -> dict[str, Any]:
    """Yes is option 0. A figure that has no denominator is null for Yes, and 0 within a mean over options."""
    selected, options = probabilities.argmax(axis=1), list(range(probabilities.shape[1]))
    scored = [0] if kind == "noul" else np.unique(expected).tolist()
    how = {"pos_label": 0, "zero_division": np.nan} if kind == "noul" else {"average": "macro", "zero_division": 0}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        expected, selected, **{"average": "binary", **how}
    )
    base_rates = np.tile(np.bincount(expected, minlength=len(options)) / len(expected), (len(expected), 1))
    return {
        "confusion": metrics.confusion_matrix(expected, selected, labels=options).ravel().tolist(),
        "accuracy": metrics.accuracy_score(expected, selected),
        "balanced_accuracy": metrics.balanced_accuracy_score(expected, selected),
        "precision_score": None if np.isnan(precision) else precision,
        "recall": recall,
        "f1": f1,
        "auroc": np.mean([metrics.roc_auc_score(expected == option, probabilities[:, option]) for option in scored]),
        "nll_floor": metrics.log_loss(expected, base_rates, labels=options),
        "brier_floor": metrics.brier_score_loss(expected, base_rates, labels=options, scale_by_half=False),
    }


def question(random: np.random.Generator, kind: str, rates: list[float], bias: list[float]) -> dict[str, Any]:
    expected = random.choice(len(rates), size=STATES, p=rates)
    # Whole logits give ties, which a ranking must count as half.
    logits = np.round(2 * np.eye(len(rates))[expected] + random.normal(0, 1.5, (STATES, len(rates)))) + bias
    weights = np.exp(logits - logits.max(axis=1, keepdims=True) - 0.25 * np.arange(len(rates)))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    answers = {"kind": kind, "expected": expected.tolist(), "probabilities": probabilities.tolist()}
    return {**answers, "scores": scores(kind, expected, probabilities)}


def main() -> None:
    random = np.random.default_rng(0)
    questions = {name: question(random, *shape) for name, shape in QUESTIONS.items()}
    path = Path(__file__).parents[2] / "fixtures" / "questions.json"
    path.write_text(json.dumps(questions) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
