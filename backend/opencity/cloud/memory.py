"""What an open cloud keeps from one question for the next, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, TypeVar

_USUAL_BYTES = 200e6


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T")
Large = TypeVar("Large", bound=_Sized)


class Memory:
    """Values by key, which threads may share and must not change."""

    def __init__(self, most_bytes: float = _USUAL_BYTES) -> None:
        self.most_bytes = most_bytes
        self._bytes = 0
        self._recent: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lasting: dict[Hashable, Any] = {}
        self._held: frozenset[Hashable] = frozenset()
        self._making: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A cloud that is copied or sent to another process starts afresh."""
        return Memory, ()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._recent

    def recent(self, key: Hashable, make: Callable[[], Large]) -> Large:
        """Return the value that `make` gives. The one that was used longest ago is dropped first."""
        known = self.get(key)
        return self.keep(key, make()) if known is None else known

    def get(self, key: Hashable) -> Any:
        """Return a recent value, or None."""
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return self._recent[key][0]
        return None

    def keep(self, key: Hashable, value: Large) -> Large:
        """Return `value`, which is now a recent one."""
        with self._lock:
            if key not in self._recent:
                self._recent[key] = value, (size := value.nbytes)
                self._bytes += size
            self._trim()
        return value

    def hold(self, keys: Iterable[Hashable]) -> None:
        """Keep the recent values of these keys whatever else is needed, until others are held."""
        self._held = frozenset(keys)

    def lasting(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return a small value that is dear to make. It is made once, and stays while the cloud is open."""
        with self._making.setdefault(key, threading.Lock()):
            if key not in self._lasting:
                self._lasting[key] = make()
        return self._lasting[key]

    def _trim(self) -> None:
        """A held value goes to the back of the queue, so that it is not passed over again and again."""
        for _ in range(len(self._recent) - 1):
            if self._bytes <= self.most_bytes:
                break
            oldest = next(iter(self._recent))
            if oldest in self._held:
                self._recent.move_to_end(oldest)
            else:
                self._bytes -= self._recent.pop(oldest)[1]
