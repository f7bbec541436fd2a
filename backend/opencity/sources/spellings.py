"""Matching a name to a folder's names, when one of them is in an encoding that nobody states."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping


class Spellings:
    """The names of one folder, each with the bytes that it is stored as.

    An OBJ or zip holds names in the code page of its maker's Windows, and does not say which that was.
    Unless `encoding` does, bytes that are not UTF-8 are wildcards for letters beyond ASCII.
    """

    def __init__(self, stored: Mapping[str, bytes], encoding: str | None) -> None:
        self._encoding = encoding
        self._known: dict[str, str] = {}
        self._by_digits: dict[str, dict[str, str]] = defaultdict(dict)
        for name, raw in stored.items():
            read = raw.decode(errors="surrogateescape")
            self._known[_folded(read)] = name
            if encoding:
                self._known[_folded(raw.decode(encoding, "replace"))] = name
            if not name.isascii():
                self._by_digits[_digits(name)][name] = read
        self._known |= {_folded(name): name for name in stored}

    def matches(self, wanted: str) -> list[str]:
        """The names that `wanted` may mean, in any letter case and Unicode form."""
        if known := self._known.get(_folded(wanted)):
            return [known]
        if wanted.isascii() or (self._encoding and is_undecoded(wanted)):
            return []
        candidates = self._by_digits.get(_digits(wanted), {})
        return [name for name, read in candidates.items() if _fits(read, wanted) or _fits(wanted, read)]


def is_undecoded(name: str) -> bool:
    return re.search("[\udc80-\udcff]", name) is not None


def as_bytes(name: str) -> bytes:
    """Return the bytes that `name` was read from. JSON can also spell surrogates that stand for no byte."""
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", name).encode(errors="surrogateescape")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _digits(name: str) -> str:
    """Code pages leave digits as they are, so only names with the same digits need comparing."""
    return re.sub("[^0-9]", "", name)


def _fits(name: str, undecoded: str) -> bool:
    """Return whether a code page may spell `name` so.

    East Asian letters take two bytes there, and others one.
    """
    if not is_undecoded(undecoded):
        return False
    raw = as_bytes(undecoded)
    at = 0
    for letter in unicodedata.normalize("NFC", name):
        byte = raw[at : at + 1]
        if byte.lower() != letter.lower().encode() if letter.isascii() else byte.isascii():
            return False
        at += 2 if unicodedata.east_asian_width(letter) in "WF" else 1
    return at == len(raw)
