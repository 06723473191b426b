"""The tests run against the installed wheel, in an empty folder, on a tiny random model."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def model():
    return ROOT / "fixtures/tiny/llama"


@pytest.fixture
def rows():
    teams = ["billing", "shipping"]
    return [{"text": f"Ticket {n}: “café” 📦 is late.", "team": teams[n % 2], "late": n % 3 == 0} for n in range(8)]


@pytest.fixture
def spec(model, rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {
        "name": "study",
        "model": str(model),
        "device": "cpu",
        "dataset": "rows.jsonl",
        "columns": {"state": "text"},
        "questions": {
            "team": {"type": "choice", "instructions": "Who?", "criteria": ["billing", "shipping"], "expected": "team"},
            "late": {"type": "noul", "instructions": "Is it late?", "expected": "late"},
        },
        "sweep": {"topology": ["independent", "tree", "chain"]},
        "gate": {"tree": {"max_drift": 0}},
    }


@pytest.fixture
def command():
    """Runs the wheel's command, and gives the finished process."""
    program = Path(sysconfig.get_path("scripts")) / "isolab"
    return lambda *words: subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)
