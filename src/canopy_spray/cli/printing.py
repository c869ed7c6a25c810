"""Tables, warnings and progress on the terminal."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm import tqdm

from canopy_spray.base.workers import Progress


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Names on the left, and the other columns aligned to the right."""
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip())


def warn(text: str) -> None:
    tqdm.write(f"warning: {text}", sys.stderr)


@contextmanager
def progress_bar(unit: str) -> Iterator[Progress]:
    """It waits a moment before it shows, which keeps a refusal to its one line."""
    interval_s = 0.2 if sys.stderr.isatty() else 10
    shown_from_s = time.monotonic() + max(interval_s, 0.5)
    bar: tqdm[Any] | None = None
    with ExitStack() as stack:

        def progress(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() > shown_from_s:  # Humble's tqdm has no `delay`
                new = tqdm(
                    total=total, initial=done, unit=unit, leave=False, mininterval=interval_s
                )
                bar = stack.enter_context(new)
            if bar is not None:
                bar.total = total
                bar.update(done - bar.n)

        yield progress
