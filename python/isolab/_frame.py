"""Hands a data frame to the library, which reads files."""

import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._json import plain, to_json
from ._native import Error


def is_in_memory(dataset: object) -> bool:
    """Whether `dataset` holds rows. Otherwise it names their sources, as in a YAML spec."""
    if isinstance(dataset, list):
        return any(isinstance(item, Mapping) and "jevbench" not in item for item in dataset)
    return hasattr(type(dataset), "columns")


@contextmanager
def saved(frame: Any) -> Iterator[str]:
    """Gives the name of a file that holds `frame`. It is in the current folder, where pictures' paths start."""
    import polars

    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(frame, pandas.DataFrame):
        frame = _rows_of_pandas(frame)
    # A cell may hold any dict. Parquet would give each of them the keys of all the others.
    suffix = ".json" if isinstance(frame, list) else ".parquet"
    with tempfile.NamedTemporaryFile(dir=".", prefix="data-frame-", suffix=suffix) as file:
        path = Path(file.name)
        if isinstance(frame, list):
            path.write_text(to_json(frame), encoding="utf-8")
        elif isinstance(frame, polars.LazyFrame):
            frame.collect().write_parquet(path)
        else:
            polars.DataFrame(frame).write_parquet(path)
        try:
            yield path.name
        except Error as error:
            raise Error(re.sub(rf"{re.escape(path.name)}(:1\b)?", "the data frame", str(error))) from None


def _rows_of_pandas(frame: Any) -> list[dict[str, object]]:
    columns: dict[str, list[object]] = {}
    for name, column in frame.items():
        if str(name) in columns:
            raise Error(f'the data frame has two columns called "{name}"; rename or drop one')
        try:
            columns[str(name)] = [plain(cell) for cell in column.array]
        except Error as error:
            raise Error(f'the data frame\'s column "{name}": {error}, or drop the column') from None
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
