"""JSON whose values are checked as they are read, so that a wrong one is damage and never a crash."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from opencity.sources import limits
from opencity.sources.files import text
from opencity.sources.limits import DamageError

T = TypeVar("T")

LARGEST_INTEGER = 2**53


@dataclass(slots=True)
class Json:
    """A value and its name. A member that is absent or null is None, which reads as the default, if any."""

    value: object = None
    name: str = "JSON"

    def __bool__(self) -> bool:
        """Return whether the value is there, and is not an empty list, object or text."""
        return self.value is not None and self.value not in ([], {}, "")

    def __getitem__(self, name: str) -> "Json":
        return Json(self._typed(dict, "an object", {}).get(name), name)

    def __iter__(self) -> Iterator["Json"]:
        return (Json(value, self.name) for value in self._typed(list, "a list", []))

    def members(self) -> dict[str, "Json"]:
        return {name: self[name] for name in self._typed(dict, "an object", {})}

    def extension(self, name: str) -> "Json":
        return self["extensions"][name]

    def at(self, key: int | str) -> "Json":
        """Return the element that a reference names: by number in a list, or by name in an object."""
        if isinstance(key, str):
            return self[key].required()
        values = self._typed(list, "a list")
        if key >= len(values):
            raise DamageError(f"it lacks number {key} of {self.name!r}")
        return Json(values[key], self.name).required()

    def required(self) -> "Json":
        if self.value is None:
            raise self._wrong("there")
        return self

    def key(self) -> int | str:
        """Return a reference for `at`."""
        return self.value if isinstance(self.value, str) else self.integer()

    def text(self, default: str | None = None) -> str:
        return self._typed(str, "text", default)

    def integer(self, default: int | None = None) -> int:
        """Return a whole number from 0 up, which JSON may also spell 1.0 or 1e0."""
        number = self.number(default)
        if not (number.is_integer() and 0 <= number <= LARGEST_INTEGER):
            raise self._wrong("a whole number from 0 up")
        return int(number)

    def number(self, default: float | None = None) -> float:
        value = default if self.value is None else self.value
        if not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
            raise self._wrong("a number")
        return float(value)

    def numbers(self, count: int, default: Sequence[float] | None = None) -> np.ndarray:
        """The first `count` numbers of a list, in float64."""
        values = [each.number() for each in self] if self or default is None else default
        if len(values) < count:
            raise self._wrong(f"{count} numbers")
        return np.array(values[:count], np.float64)

    def matrix(self) -> np.ndarray:
        """Return a 4 × 4 matrix, stored column by column. The default is the identity."""
        return self.numbers(16).reshape(4, 4).T if self else np.eye(4)

    def choice(self, meanings: Mapping[int, T] | Mapping[str, T]) -> T:
        for known, meaning in meanings.items():
            if known == self.value:
                return meaning
        raise self._wrong(f"one of {', '.join(map(str, meanings))}")

    def _typed(self, kind: type[T], words: str, default: T | None = None) -> T:
        value = self.value if isinstance(self.value, kind) or self else default
        if not isinstance(value, kind):
            raise self._wrong(words)
        return value

    def _wrong(self, expected: str) -> DamageError:
        return DamageError(
            f"it lacks {self.name!r}" if self.value is None else f"its {self.name!r} is not {expected}"
        )


def parse_json(data: memoryview, subject: object) -> Json:
    limits.JSON_BYTES.check(len(data), subject)
    content = text(data).rstrip("\0")
    with limits.decoding("its JSON", ValueError, RecursionError):
        return Json(json.loads(content))
