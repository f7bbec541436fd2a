"""What a run may use of this machine: its cores, its memory and the cache folder."""

import ctypes
import os
import platform
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import psutil
from platformdirs import user_cache_path
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Item = TypeVar("Item")
_BYTES_A_THREAD = 250e6
_BYTES_BESIDES = 1e9
_MOST_SCENE_BYTES = 1.4e9
_THREADS_A_GPU_CORE = 3
"""Threads that wait for a GPU's batch leave their core to others, which render ahead."""
_HEAP_SETTINGS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}
"""These are the bytes for glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD."""
_M_ARENA_MAX = -8

_most_threads = sys.maxsize
_blas_lock = threading.RLock()
_blas_limits: dict[ThreadpoolController, Any] = {}
_blas_holders: set[object] = set()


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


def keep_freed_memory() -> None:
    """Let a short-lived process use its freed memory again, where the C library is glibc.

    Otherwise each chunk's arrays come fresh from the system, and that is a fifth of a whole-city question.
    """
    _tune_heap(_HEAP_SETTINGS)


def stay_small(threads: int) -> None:
    """Keep a long-lived process to so many threads a job, and to one heap.

    glibc gives each thread a heap of its own, so what one has freed would be lost to the others.
    """
    global _most_threads
    _most_threads = threads
    _tune_heap({_M_ARENA_MAX: 1})


def _tune_heap(settings: dict[int, int]) -> None:
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep matrix products on the calling thread. On a busy machine their threads wait for each other.

    The limit is the whole process's, and its holders may end in any order. So the last one lifts it.
    """
    holder = object()
    libraries = _libraries(len(sys.modules))
    with _blas_lock:
        _blas_holders.add(holder)
        if libraries not in _blas_limits:
            _blas_limits[libraries] = libraries.limit(limits=1, user_api="blas")
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders.remove(holder)
            while _blas_limits and not _blas_holders:
                _blas_limits.popitem()[1].restore_original_limits()


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Yield threads that each have one core. Work that has not begun by the end is dropped.

    On Windows OpenBLAS can hang for good if two threads at once spread a product over its own threads.
    """
    with one_blas_thread():
        pool = ThreadPoolExecutor(threads)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def bounded_thread_map(
    function: Callable[[Item], T], items: Iterable[Item], ahead: int = 1
) -> Generator[T, None, None]:
    """Do as `map` does, on threads that each have one core, with only a few items in memory.

    With more items `ahead` of the threads, one slow item keeps no thread idle.
    """
    threads = min(Resources.of_this_machine().threads("cpu"), _most_threads)
    running: deque[Future[T]] = deque()
    with thread_pool(threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= threads + ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
