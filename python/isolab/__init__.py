"""Measures what sharing a state between typed questions costs in changed answers, and what it buys in latency."""

from ._model import Model
from ._native import Error
from ._results import Run, Verdict, load
from ._run import run

__all__ = ["Error", "Model", "Run", "Verdict", "load", "run"]
