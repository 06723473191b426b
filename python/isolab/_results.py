"""A run's tables, report and verdict."""

from __future__ import annotations

import html
import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._folder import Folder
from ._job import perform

# The command imports this module too, and should not wait for polars.
if TYPE_CHECKING:
    import polars


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `isolab check` found. It is true only for a pass, so `assert run.check()` is a gate."""

    verdict: Literal["pass", "fail", "inconclusive"]
    findings: list[dict[str, Any]]
    """One for each limit and cell, as under `isolab check --format json`."""
    gaps: list[str]
    """What keeps the run from being judged in full."""
    text: str
    """What the command prints."""

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """A run's results. It prints as the command's summary, and a notebook shows its report."""

    summary: polars.DataFrame
    """One row for each cell."""
    questions: polars.DataFrame
    """One row for each cell and question."""
    decisions: polars.DataFrame
    """One row for each cell, state and question."""
    requests: polars.DataFrame
    """One row for each timed request."""
    report: str
    """The report's page, as HTML."""
    text: str
    """What the command prints."""
    _folder: Folder

    @property
    def folder(self) -> Path:
        """Where the run is stored. It raises `isolab.Error` once the run has been extended or gated anew."""
        return self._folder.find()

    def check(self, budgets: Mapping[str, float] | None = None) -> Verdict:
        """Holds the run to its spec's gate, or to `budgets` such as `{"frozen.flip_rate": 0.05}`."""
        limits = [f"{key}={limit}" for key, limit in (budgets or {}).items()]
        text, found = perform(lambda job: _native.check(job, self.folder, limits))
        checked = json.loads(found)
        return Verdict(checked["verdict"], checked["findings"], checked["gaps"], text)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # Without this base, a link within the page would load the notebook into the frame.
        base = '<base href="about:srcdoc">'
        # The captions link to files beside the page, which the frame does not have.
        page = self.report.replace("<head>", f"<head>{base}<style>figcaption {{ display: none }}</style>", 1)
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe title="isolab report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def load(folder: str | os.PathLike[str]) -> Run:
    """Opens a run or a JevBench replay, finished or not. It needs no model, and changes nothing in the folder."""
    # The folder's own tables may be older than its journal, so they are derived again.
    with tempfile.TemporaryDirectory() as scratch:
        tables, page, text = perform(lambda job: _native.report(job, folder, scratch))
        return read_run(Path(folder), tables, page, text)


def read_run(folder: Path, tables: Path, page: Path, text: str) -> Run:
    import polars

    def table(name: str) -> polars.DataFrame:
        return polars.read_parquet((tables / f"{name}.parquet").read_bytes())

    return Run(
        summary=table("summary"),
        questions=table("questions"),
        decisions=table("decisions"),
        requests=table("requests"),
        report=page.read_text(encoding="utf-8"),
        text=text,
        _folder=Folder(folder),
    )
