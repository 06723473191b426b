"""`isolab run`, on a file or a dict."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from . import _native
from ._frame import is_in_memory, saved
from ._job import perform
from ._json import to_json
from ._results import Run, read_run


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    dataset: object = None,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Run:
    """Runs a spec, or resumes or extends its run. After Ctrl-C, the same call goes on where it stopped.

    Args:
        spec: A YAML file, or a dict with the same keys. A dict's paths start from the current folder.
        dataset: A polars or pandas data frame, a list of rows, or a file, in place of the spec's dataset.
        out: The run's folder. By default it is `results/NAME`, with the report in `reports/NAME`.
        overrides: Replacements for keys of the spec, such as `{"states": 20, "sweep.questions": [1, 8]}`.
        progress: Whether to show progress on stderr. Warnings and other notices go there either way.

    Raises:
        isolab.Error: With the message that the command would print.
    """
    changes = dict(overrides or {})
    if dataset is not None:
        changes["dataset"] = dataset
    with ExitStack() as files:
        sets = [f"{key}={to_json(value)}" for key, value in _with_frame_saved(changes, files).items()]
        if isinstance(spec, Mapping):
            text = to_json(_with_frame_saved(spec, files))
            folder, page, summary = perform(lambda job: _native.run_json(job, text, out, sets), progress)
        else:
            folder, page, summary = perform(lambda job: _native.run(job, spec, out, sets), progress)
    return read_run(folder, folder, page, summary)


def _with_frame_saved(keys: Mapping[str, Any], files: ExitStack) -> Mapping[str, Any]:
    """`keys`, with a data frame under `dataset` replaced by a file that lasts as long as `files`."""
    dataset = keys.get("dataset")
    if not is_in_memory(dataset):
        return keys
    return {**keys, "dataset": files.enter_context(saved(dataset))}
