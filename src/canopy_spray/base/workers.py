"""A few threads. OpenCV and GDAL let go of the interpreter while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # how many are done, and of how many
THREADS = min(os.cpu_count() or 1, 4)


def no_progress(_done: int, _total: int) -> None:
    """For a caller that shows none."""


def in_parallel(
    work: Callable[[Task], Result], jobs: Iterable[Task], threads: int = THREADS
) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map` it runs only a few jobs ahead, to bound memory."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
