"""Python values as the JSON that the library reads."""

import json
import math
import os
import re
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from ._native import Error

# An override is read as YAML, which would refuse these or take them for line ends.
UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_json(value: object) -> str:
    text = json.dumps(plain(value), ensure_ascii=False)
    return UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def plain(value: Any) -> object:
    """`value` in JSON's own types. NumPy's and pandas' types go by name, as neither need be installed."""
    kind = type(value).__name__
    if value is None or kind in ("NAType", "NaTType"):
        return None
    if isinstance(value, str | int):
        return value
    if isinstance(value, float) or kind in ("float16", "float32"):
        # By way of its text, or 0.1 in 32 bits would become 0.10000000149011612.
        number = float(str(value))
        if math.isnan(number):
            return None
        return str(number) if math.isinf(number) else number
    if kind in ("datetime64", "timedelta64"):
        return None if str(value) == "NaT" else str(value)
    if isinstance(value, date | time | timedelta | Decimal) or kind in ("Interval", "Period"):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range) or kind in ("ndarray", "Series"):
        return [plain(item) for item in value]
    if type(value).__module__ == "numpy":
        return plain(value.item())
    raise Error(f"a value of type {kind} cannot be read; give text, numbers, lists and dicts")
