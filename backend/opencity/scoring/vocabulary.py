"""The things that a phrase competes with, as a tree of kinds that users can extend."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from opencity.errors import OpenCityError
from opencity.io.outputs import PathLike

MOST_WORDS = 1000
MOST_LEVELS = 10
_GROUP = re.compile(r"\[([^\]]*)\]\s*")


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
    vocabulary(lines, path)
    return lines


def vocabulary(more_lines: Sequence[str] = (), subject: object = "--vocabulary") -> list[Thing]:
    """Return the built-in things and those of `more_lines`, which messages call `subject`."""
    things: dict[tuple[str, ...], Thing] = {}
    _add(
        things, files("opencity.options").joinpath("data/things.txt").read_text("utf-8").splitlines(), subject
    )
    _add(things, more_lines, subject)
    if sum(len(thing.words) for thing in things.values()) > MOST_WORDS:
        raise OpenCityError(subject, f"the vocabulary would have over {MOST_WORDS:,} words", "Shorten it.")
    return list(things.values())


def _add(things: dict[tuple[str, ...], Thing], lines: Iterable[str], subject: object) -> None:
    """A parent may be named by any of its words, and without its own parents. An unknown one is added."""
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        parts = [" ".join(part.split()) for part in line.casefold().split(">")]
        path: tuple[str, ...] = ()
        for part in parts:
            words = [word.strip() for word in _GROUP.sub("", part).split("=")]
            if (
                len(parts) > MOST_LEVELS
                or not all(re.search(r"\w", word) for word in words)
                or re.search("[\0\t;,]", line.strip())
            ):
                remedy = "Write one thing per line, such as: building > carport = car shelter"
                raise OpenCityError(subject, f"line {number} is not a thing after its parents", remedy)
            known = (it for it in things.values() if words[0] in it.words and it.path[: len(path)] == path)
            thing = next(known, None) or Thing((*path, words[0]), ())
            group = match[1] if (match := _GROUP.match(part)) else thing.group
            path = thing.path
            things[path] = Thing(path, tuple(dict.fromkeys([*thing.words, *words])), group)
