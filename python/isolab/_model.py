"""`isolab ask`, with the model kept loaded."""

import json
import os
from collections.abc import Mapping
from typing import Any

from ._job import perform
from ._json import to_json
from ._native import Asker


class Model:
    """A loaded model and one way of asking it.

    Args:
        name: A hub id, a folder or a .gguf file. It may be left out beside `profile` or `endpoint`.
        trace: Whether replies hold `x_trace`, with each question's prompt, ids and logits.
        progress: Whether to show progress on stderr. Warnings and other notices go there either way.
        options: The flags of `isolab ask`, such as `precision="int8"`, `topology="trie"` or `profile="profile.json"`.

    Raises:
        isolab.Error: With the message that the command would print.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] | None = None,
        *,
        trace: bool = False,
        progress: bool = True,
        **options: str | float | os.PathLike[str] | None,
    ) -> None:
        given = {"model": name, **options}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items() if value is not None]
        if trace:
            flags.append("--trace")
        self._asker = perform(lambda job: Asker(job, flags), progress)

    def ask(self, request: Mapping[str, Any] | str) -> dict[str, Any]:
        """Answers a `/v1/systemone` request, as a dict or as JSON text, in the wire form."""
        text = request if isinstance(request, str) else to_json(request)
        reply: dict[str, Any] = json.loads(perform(lambda job: self._asker.ask(job, text)))
        return reply
