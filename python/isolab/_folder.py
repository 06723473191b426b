"""Keeps track of a run's folder, which a later run of the same name may take or extend."""

import glob
import hashlib
import json
from pathlib import Path

from ._native import Error


class Folder:
    """The folder that holds what `path` holds now."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.content = _content(self.path)

    def find(self) -> Path:
        # A run that makes way for another moves from NAME to NAME.HASH.
        set_aside = self.path.parent.glob(f"{glob.escape(self.path.name)}.*")
        for path in [self.path, *set_aside]:
            if _content(path) == self.content:
                return path
        raise Error(f"{self.path} has changed since this run was read; open it again with isolab.load")


def _content(path: Path) -> tuple[str, object] | None:
    """What a verdict rests on: the hash of the journal, and the gate."""
    journal, manifest = path / "journal.jsonl", path / "manifest.json"
    if not journal.is_file():
        return None
    with journal.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # A replay in format 1 has no manifest.
    return digest, json.loads(manifest.read_bytes()).get("gate") if manifest.exists() else None
