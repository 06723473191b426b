"""Writes fixtures/metrics.json: seeded inputs, and what scipy and numpy make of them.

Run with `python tools/metrics/vectors.py`; it needs numpy and scipy.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial import distance

Floats = NDArray[np.float64]
Case = dict[str, Any]

ALPHA = 0.05


def pair(random: np.random.Generator, options: int, concentration: float) -> Case:
    a, b = random.dirichlet(np.full(options, concentration), size=2)
    expected = int(random.choice(options, p=(a + 1 / options) / 2))
    return {
        "a": a.tolist(),
        "b": b.tolist(),
        "expected": expected,
        "max_drift": distance.chebyshev(a, b),
        "js_bits": distance.jensenshannon(a, b, base=2) ** 2,
        "margin": np.diff(np.sort(a))[-1],
        "brier": distance.sqeuclidean(a, np.eye(options)[expected]),
        "nll": -np.log(np.clip(a[expected], np.finfo(float).eps, 1)),
        "ordinal_error": abs(np.average(np.arange(options), weights=a) - expected),
    }


def percentiles(random: np.random.Generator, count: int) -> Case:
    values = random.lognormal(4, 0.5, count)
    percents = [0, 25, 50, 90, 95, 100]
    return {"values": values.tolist(), "percents": percents, "percentiles": np.percentile(values, percents).tolist()}


def even_mean(states: Floats) -> Case:
    means = states.mean(axis=1)
    low, high = stats.ttest_1samp(means, 0).confidence_interval(1 - 2 * ALPHA)
    return {"states": states.tolist(), "estimate": [means.mean(), low, high]}


def jackknife(states: list[Floats], statistic: Callable[[Floats], float]) -> Case:
    count = len(states)
    value = statistic(np.concatenate(states))
    left_out = np.array([statistic(np.concatenate(states[:i] + states[i + 1 :])) for i in range(count)])
    pseudo_values = count * value - (count - 1) * left_out
    low, high = stats.t.interval(1 - 2 * ALPHA, count - 1, loc=value, scale=stats.sem(pseudo_values))
    return {"states": [state.tolist() for state in states], "estimate": [value, low, high]}


def ece(decisions: Floats) -> float:
    confidence, right = decisions.T
    gaps, _ = np.histogram(confidence, bins=np.arange(11) / 10, weights=confidence - right)
    return float(np.abs(gaps).sum() / len(decisions))


def calibration(states: list[Floats]) -> Case:
    case = jackknife(states, ece)
    confidence = np.concatenate(states)[:, 0]
    counts, edges = np.histogram(confidence, bins=np.arange(11) / 10)
    means = np.histogram(confidence, bins=edges, weights=confidence)[0][counts > 0] / counts[counts > 0]
    luck = stats.halfnorm.mean(scale=stats.binom.std(counts[counts > 0], means)).sum() / len(confidence)
    case["estimate"][1] = max(0, case["estimate"][1] - luck)
    return case


def overconfident(random: np.random.Generator) -> Floats:
    confidence = random.uniform(0.2, 1, random.integers(2, 9)).round(2)
    return np.column_stack([confidence, random.random(len(confidence)) < confidence**3]).astype(np.float64)


def speedup(random: np.random.Generator, count: int) -> Case:
    length = random.lognormal(4, 0.3, (count, 1))
    reference, candidate = (length * random.lognormal(shift, 0.1, (count, 3)) for shift in (1.5, 0))

    def log_ratio(states: NDArray[np.int64]) -> float:
        return float(np.log(np.median(reference[states]) / np.median(candidate[states])))

    states = np.arange(count)
    error = stats.bootstrap((states,), log_ratio, n_resamples=20_000, method="percentile", rng=random).standard_error
    return {
        "states": list(zip(reference.tolist(), candidate.tolist(), strict=True)),
        "speedup": np.exp(log_ratio(states)),
        "log_reach": stats.t.ppf(1 - ALPHA, count - 1) * error * np.sqrt(count / (count - 1)),
    }


def main() -> None:
    random = np.random.default_rng(0)
    vectors = {
        "pairs": [pair(random, options, shape) for options in (2, 3, 5, 30) for shape in (0.1, 1, 20)],
        "percentiles": [percentiles(random, count) for count in (1, 2, 5, 24)],
        "means": [even_mean(random.random((count, 4))) for count in (2, 3, 20)]
        + [jackknife([random.random(random.integers(1, 9)) for _ in range(12)], lambda values: values.mean())],
        "eces": [calibration([overconfident(random) for _ in range(count)]) for count in (15, 40)],
        "speedups": [speedup(random, count) for count in (3, 12)],
    }
    lines = ",\n".join(f'"{name}": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]" for name, cases in vectors.items())
    (Path(__file__).parents[2] / "fixtures" / "metrics.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
