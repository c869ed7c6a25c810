"""A few threads. OpenCV and GDAL let go of the interpreter while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # how many are done, and of how many
MAX_THREADS = 4


def in_parallel(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int = MAX_THREADS
) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map` it runs only a few jobs ahead, to bound memory."""
    threads = min(threads, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
