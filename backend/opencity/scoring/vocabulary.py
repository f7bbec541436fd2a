"""The things that a phrase competes with, as a tree of kinds that users can extend."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from opencity.encoders.text import repair_text
from opencity.errors import OpenCityError
from opencity.io.outputs import PathLike

MOST_WORDS = 1000
MOST_LEVELS = 10
_GROUP = re.compile(r"\[([^\]]*)\]\s*")
_ARROW = re.compile("[-=]>|[→›»]")
_WORD = re.compile(r'(?!\d+[.)] )\w[^;,"|<\[\]]{0,99}')
"""A word has no bullet or number before it, and none of the marks that a table is saved with."""
_REMEDY = "Write one thing per line, such as: building > carport = car shelter"


@dataclass(frozen=True)
class Thing:
    """One line of a vocabulary."""

    path: tuple[str, ...]
    """It holds the first word of each of its parents, and then its own."""
    words: tuple[str, ...]
    group: str | None = None
    """Kinds of one parent that share a group exclude each other, and overlap with those of other groups."""

    def is_within(self, other: "Thing") -> bool:
        """Return whether this is `other`, or one of its kinds."""
        return self.path[: len(other.path)] == other.path


def read_vocabulary(path: PathLike) -> list[str]:
    """Return the lines of a user's vocabulary file, once they are known to fit the built-in one."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = f"cannot be read as text ({getattr(error, 'strerror', None) or error})"
        raise OpenCityError(path, cause, "Choose a text file that is saved as UTF-8.") from error
    if not any(_parsed(lines, path)):
        raise OpenCityError(path, "it names no thing", _REMEDY)
    vocabulary(lines, path)
    return lines


def vocabulary(more_lines: Sequence[str] = (), subject: object = "--vocabulary") -> list[Thing]:
    """Return the built-in things and those of `more_lines`, which messages call `subject`."""
    things = dict(_built_in())
    _add(things, more_lines, subject)
    return list(things.values())


@cache
def _built_in() -> dict[tuple[str, ...], Thing]:
    things: dict[tuple[str, ...], Thing] = {}
    _add(
        things,
        files("opencity.options").joinpath("data/things.txt").read_text("utf-8").splitlines(),
        "things.txt",
    )
    return things


def _add(things: dict[tuple[str, ...], Thing], lines: Iterable[str], subject: object) -> None:
    """A parent may be named by any of its words, and without its own parents. An unknown one is added."""
    for parts in _parsed(lines, subject):
        path: tuple[str, ...] = ()
        for group, words in parts:
            known = (it for it in things.values() if words[0] in it.words and it.path[: len(path)] == path)
            thing = next(known, None) or Thing((*path, words[0]), ())
            path = thing.path
            things[path] = Thing(path, tuple(dict.fromkeys([*thing.words, *words])), group or thing.group)
        if sum(len(thing.words) for thing in things.values()) > MOST_WORDS:
            raise OpenCityError(
                subject, f"the vocabulary would have over {MOST_WORDS:,} words", "Shorten it."
            )


def _parsed(lines: Iterable[str], subject: object) -> Iterator[list[tuple[str | None, list[str]]]]:
    """Yield the group and the words of each thing on a line, from the first parent on."""
    indent = None
    for number, line in enumerate(lines, 1):
        text = _ARROW.sub(">", repair_text(line).partition("#")[0]).lower().rstrip()
        if not text:
            continue
        own_indent = len(text) - len(text.lstrip())
        if indent is not None and own_indent > indent and ">" not in text:
            raise OpenCityError(subject, f"line {number} is indented, which does not make it a kind", _REMEDY)
        indent = own_indent
        parts = [_group_and_words(part) for part in text.split(">")]
        is_plain = all(_WORD.fullmatch(word) for _, words in parts for word in words)
        if len(parts) > MOST_LEVELS or not is_plain or "\t" in text.strip():
            cause = f"line {number}, {line.strip()[:60]!r}, is not a thing after its parents"
            raise OpenCityError(subject, cause, _REMEDY)
        yield parts


def _group_and_words(part: str) -> tuple[str | None, list[str]]:
    text = "".join(filter(str.isprintable, " ".join(part.split()))).strip()
    group = _GROUP.match(text)
    words = text[group.end() if group else 0 :].split("=")
    return group[1].strip() if group else None, [word.strip() for word in words]
