"""What the panel keeps in a project: its clouds, questions and examples."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from ..shared.options.table.finding import USUAL_THRESHOLD

FORMAT = 1
MOST_IN_HISTORY = 30
"""A question that has examples stays beyond this number."""
CONDITIONS = ("min_height", "max_height", "min_slope", "max_slope")
LAND_COVER = ""
"""The examples of land cover stand under this subject. Those of a question stand under its phrase."""


class Example(NamedTuple):
    """A place in the cloud's CRS, with `yes`, `no` or the name of a class."""

    x: float
    y: float
    label: str

    @property
    def wkt(self) -> str:
        return f"POINT ({self.x!r} {self.y!r})"


class Examples:
    """The examples of one subject on one cloud."""

    def __init__(self, items: list[Example] | None = None) -> None:
        self.items = items or []
        self._earlier: list[list[Example]] = []

    def add(self, example: Example, reach: float = 0.0) -> None:
        """Add an example in the place of any within `reach` of it."""
        others = [it for it in self.items if math.dist(it[:2], example[:2]) > reach]
        self.replace([*others, example])

    def replace(self, items: list[Example]) -> None:
        self._earlier.append(self.items)
        self.items = items

    def undo(self) -> None:
        """Take back the last change, or the last example of those that came with the project."""
        self.items = self._earlier.pop() if self._earlier else self.items[:-1]

    def can_undo(self) -> bool:
        return bool(self._earlier or self.items)


@dataclass(frozen=True)
class Search:
    """A question as it was typed and set."""

    phrase: str = ""
    negative: str = ""
    threshold: float = USUAL_THRESHOLD
    conditions: dict[str, float] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        return ", ".join(phrases(self.phrase)).casefold()

    def options(self) -> dict[str, Any]:
        """Return the options of `find`."""
        typed = {"positive": phrases(self.phrase), "negative": phrases(self.negative)}
        return {**typed, "threshold": self.threshold, **self.conditions}


def phrases(text: str) -> list[str]:
    """Return the phrases that commas or semicolons part."""
    return [" ".join(part.split()) for part in re.split(r"[,;，；、\n]", text) if part.strip()]


@dataclass
class Memory:
    cloud: str | None = None
    mode: int = 0
    search: Search = field(default_factory=Search)
    history: list[Search] = field(default_factory=list)
    """The newest comes first."""
    examples: dict[str, dict[str, Examples]] = field(default_factory=dict)
    """They stand by cloud, and then by subject. Each cloud that was used has an entry."""

    def examples_of(self, subject: str) -> Examples:
        """Return the examples on the chosen cloud."""
        return self.examples.get(self.cloud or "", {}).setdefault(subject, Examples())

    def recall(self, phrase: str) -> Search | None:
        """Return the earlier question with this phrase, if there is one."""
        subject = Search(phrase).subject
        return next((search for search in self.history if search.subject == subject), None)

    def remember(self) -> None:
        """Put the current question first in the history."""
        if not self.search.subject:
            return
        others = [search for search in self.history if search.subject != self.search.subject]
        taught = {subject for cloud in self.examples.values() for subject, it in cloud.items() if it.items}
        self.history = [
            search
            for place, search in enumerate([self.search, *others])
            if place < MOST_IN_HISTORY or search.subject in taught
        ]

    def to_text(self, write_path: Callable[[str], str]) -> str:
        examples = {
            write_path(cloud): {subject: it.items for subject, it in subjects.items() if it.items}
            for cloud, subjects in self.examples.items()
        }
        content = {
            "format": FORMAT,
            "cloud": self.cloud and write_path(self.cloud),
            "mode": self.mode,
            "search": asdict(self.search),
            "history": [asdict(search) for search in self.history],
            "examples": examples,
        }
        return json.dumps(content)

    @staticmethod
    def from_text(text: str, read_path: Callable[[str], str]) -> Memory:
        """Read what `to_text` wrote. Raise a ValueError for anything else."""
        try:
            content = json.loads(text)
            if content["format"] != FORMAT:
                raise ValueError(f"its format is {content['format']}")
            examples = {
                read_path(cloud): {subject: _examples(rows) for subject, rows in subjects.items()}
                for cloud, subjects in content["examples"].items()
            }
            cloud = read_path(str(content["cloud"])) if content["cloud"] else None
            history = [_search(**search) for search in content["history"]]
            return Memory(cloud, int(content["mode"]), _search(**content["search"]), history, examples)
        except (AttributeError, KeyError, OverflowError, RecursionError, TypeError) as error:
            raise ValueError(error) from error


def _examples(rows: list[Any]) -> Examples:
    return Examples([Example(_number(x), _number(y), str(label)) for x, y, label in rows])


def _search(phrase: object, negative: object, threshold: float, conditions: dict[str, float]) -> Search:
    known = {name: _number(value) for name, value in conditions.items() if name in CONDITIONS}
    return Search(str(phrase), str(negative), min(max(_number(threshold), 0), 1), known)


def _number(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is no finite number")
    return float(value)
