"""Hands a data frame to the library, which reads files."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._json import to_json


@contextmanager
def saved(frame: Any) -> Iterator[str]:
    """Gives the name of a file that holds `frame`. It is in the current folder, where pictures' paths start."""
    import polars

    pandas = sys.modules.get("pandas")
    is_pandas = pandas is not None and isinstance(frame, pandas.DataFrame)
    suffix = ".json" if is_pandas else ".parquet"
    with tempfile.NamedTemporaryFile(dir=".", prefix="data-frame-", suffix=suffix) as file:
        path = Path(file.name)
        if is_pandas:
            # A cell may hold any dict. Parquet would give each of them the keys of all the others.
            rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
            path.write_text(to_json(rows), encoding="utf-8")
        elif isinstance(frame, polars.LazyFrame):
            frame.collect().write_parquet(path)
        else:
            polars.DataFrame(frame).write_parquet(path)
        yield path.name
