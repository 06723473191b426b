"""Runs a native call so that its progress is seen and Ctrl-C stops it."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from ._native import Job

T = TypeVar("T")


class Printer:
    """Writes notices and progress to stderr. Progress stays on one line in a terminal or a notebook."""

    def __init__(self, shows_progress: bool) -> None:
        self.shows_progress = shows_progress
        self.rewrites = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.next_time = 0.0
        self.width = 0

    def notice(self, text: str) -> None:
        self.end_line()
        print(text, file=sys.stderr, flush=True)

    def progress(self, text: str, is_done: bool) -> None:
        if not self.shows_progress or (time.monotonic() < self.next_time and not is_done):
            return
        self.next_time = time.monotonic() + (0.5 if self.rewrites else 15)
        if self.rewrites:
            print("\r" + text.ljust(self.width), end="", file=sys.stderr, flush=True)
            self.width = len(text)
        else:
            self.notice(text)

    def end_line(self) -> None:
        if self.width:
            print(file=sys.stderr, flush=True)
            self.width = 0


def perform(work: Callable[[Job], T], shows_progress: bool = True) -> T:
    """Python sees a signal only in its main thread, and not during a native call, so the work gets a thread."""
    printer = Printer(shows_progress)
    job = Job(printer)
    # Leaving the pool waits for the work, so that a run has let go of its folder when the caller goes on.
    with ThreadPoolExecutor(max_workers=1) as pool:
        try:
            future = pool.submit(work, job)
            while not future.done():
                wait([future], timeout=0.1)
        except BaseException:
            job.cancel()
            printer.notice("stopping after the step in hand")
            raise
    printer.end_line()
    return future.result()
