"""Writes fixtures/bounds.json: seeded samples, and the bounds that confseq's martingales give them.

Run with `python tools/metrics/bounds.py`. It needs scipy and confseq 0.0.11, whose last wheel is for Python 3.10.
"""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
from confseq.betting import betting_mart
from numpy.typing import NDArray
from scipy import optimize

Floats = NDArray[np.float64]
Case = dict[str, Any]

ALPHA = 0.05
BINS = 10
STAKES = [1, 3 / 4, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 128, 1 / 256, 1 / 1024]
SHARES = [0.55, 0.09, 0.09, 0.07, 0.05, 0.05, 0.04, 0.02, 0.02, 0.01, 0.01]


def purse(values: Floats, mean: float) -> float:
    """What betting that the mean is above `mean` comes to. confseq cuts an endless bet down to the stake."""

    def endless(values: Floats, _: float) -> Floats:
        return np.full(len(values), np.inf)

    purses = [
        betting_mart(values, mean, lambdas_fn_positive=endless, theta=1, trunc_scale=stake)[-1] for stake in STAKES
    ]
    return float(np.dot(SHARES, purses))


def lower(values: Floats, alpha: float = ALPHA) -> float:
    def excess(mean: float) -> float:
        with np.errstate(over="ignore"):
            return min(purse(values, mean), 1e9) - 1 / alpha

    return float(optimize.brentq(excess, 1e-12, values.mean(), xtol=1e-14)) if excess(1e-12) > 0 else 0


def signed_lower(values: Floats, alpha: float = ALPHA) -> float:
    return 2 * lower((values + 1) / 2, alpha) - 1


def rate(values: Floats) -> Case:
    return {"states": values.tolist(), "estimate": [values.mean(), lower(values), 1 - lower(1 - values)]}


def difference(values: Floats) -> Case:
    return {"states": values.tolist(), "estimate": [values.mean(), signed_lower(values), -signed_lower(-values)]}


def ece(random: np.random.Generator, states: int, power: float) -> Case:
    confidence = random.uniform(0.5, 1, (states, 4)).round(3)
    right = random.random(confidence.shape) < confidence**power
    edges = np.arange(5, BINS + 1) / BINS
    gaps = np.array(
        [np.histogram(own, edges, weights=own - hit)[0] / 4 for own, hit in zip(confidence, right, strict=True)]
    )
    high = max(-signed_lower(-gaps @ signs) for signs in itertools.product([-1, 1], repeat=gaps.shape[1]))
    low = max(0, signed_lower(gaps @ np.sign(gaps.sum(axis=0)), ALPHA / 2**BINS))
    return {"states": np.dstack([confidence, right]).tolist(), "estimate": [np.abs(gaps.mean(axis=0)).sum(), low, high]}


def speedup(values: Floats) -> Case:
    low = max(limit for limit in values if purse((values >= limit).astype(float), 0.5) >= 1 / ALPHA)
    high = min(limit for limit in values if purse((values <= limit).astype(float), 0.5) >= 1 / ALPHA)
    return {"states": values.tolist(), "estimate": [np.median(values), low, high]}


def main() -> None:
    random = np.random.default_rng(0)
    rates = ((3, 0), (3, 0.3), (68, 0), (347, 0), (60, 0.02), (60, 0.4), (5, 1), (600, 0.2))
    differences = ((4, 0, 0), (4, 0.3, 0.1), (60, 0.1, 0.1), (60, 0.02, 0.3))
    vectors = {
        "rates": [rate(random.binomial(8, p, n) / 8) for n, p in rates] + [rate(random.beta(0.1, 5, 80))],
        "differences": [
            difference((random.binomial(8, harm, n) - random.binomial(8, gain, n)) / 8) for n, harm, gain in differences
        ],
        "eces": [ece(random, states, power) for states, power in ((12, 1), (80, 1), (80, 4))],
        "speedups": [speedup(random.lognormal(1.5, 0.3, states)) for states in (5, 12, 61)],
    }
    lines = ",\n".join(f'"{name}": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]" for name, cases in vectors.items())
    (Path(__file__).parents[2] / "fixtures" / "bounds.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
