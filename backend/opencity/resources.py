"""What a run may use of this machine: its cores, its memory and the cache folder."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import psutil
from platformdirs import user_cache_path
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Item = TypeVar("Item")
_MOST_THREADS = 4
_BYTES_A_THREAD = 250e6
_BYTES_BESIDES = 1e9
_MOST_SCENE_BYTES = 1.4e9
_THREADS_A_GPU_CORE = 3
"""Threads that wait for a GPU's batch leave their core to others, which render ahead."""


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: float
    """It is in bytes."""

    @staticmethod
    def of_this_machine() -> "Resources":
        process = psutil.Process()
        cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
        return Resources(cores or 1, psutil.virtual_memory().available)

    @property
    def scene_bytes(self) -> float:
        """Return the bytes for loaded parts of the source."""
        return min(max(self.memory / 4, 3e8), _MOST_SCENE_BYTES * max(self.cores / 8, 1))

    def threads(self, device: str) -> int:
        wanted = self.cores * (1 if device == "cpu" else _THREADS_A_GPU_CORE)
        return max(min(wanted, int((self.memory - self.scene_bytes - _BYTES_BESIDES) / _BYTES_A_THREAD)), 1)


def cache_folder(topic: str) -> Path:
    """Return `topic`'s folder under `OPENCITY_CACHE`, or under the user's own cache folder.

    It may not exist yet.
    """
    return Path(os.environ.get("OPENCITY_CACHE") or user_cache_path("opencity", appauthor=False), topic)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep matrix products on the calling thread. On a busy machine their threads wait for each other."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()


def bounded_thread_map(
    function: Callable[[Item], T], items: Iterable[Item], ahead: int = 1
) -> Generator[T, None, None]:
    """Do as `map` does, on threads that each have one core, with only a few items in memory.

    With more items `ahead` of the threads, one slow item keeps no thread idle.
    """
    threads = min(Resources.of_this_machine().threads("cpu"), _MOST_THREADS)
    running: deque[Future[T]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) >= threads + ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()
