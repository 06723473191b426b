"""Python values as the JSON that the library reads."""

import json
import os
import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal

# An override is read as YAML, which would refuse these or take them for line ends.
UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_json(value: object) -> str:
    text = json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)
    return UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if isinstance(value, date | time | Decimal):
        return str(value)
    # NumPy's arrays and scalars.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"isolab cannot read a value of type {type(value).__name__}; give text, numbers, lists and dicts")
