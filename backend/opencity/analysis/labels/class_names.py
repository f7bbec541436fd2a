"""Labels that name one of some known classes, as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from opencity.analysis.labels.spelling import folded, text_of
from opencity.errors import OpenCityError
from opencity.io.layers import Layer

OTHER = "other"
"""This labels a point that clearly shows none of the map's classes."""
UNSURE = "unsure"
NO_LABEL = -1
UNSURE_LABEL = -2

_UNSURE_WORDS = UNSURE, "?", "unknown", "unclear", "uncertain", "not sure", "can't tell"
_EMPTY_WORDS = "", "-", "null", "na", "n/a", "#n/a", "nan"
_YES_WORDS = "y", "true", "1", "ja", "oui", "si", "sim", "tak", "是"
_NO_WORDS = "n", "false", "0", "nein", "nee", "non", "nao", "nie", "否", OTHER
_MOST_QUOTED = 5


class ClassNames:
    """The ways in which people write some classes: in any case, in the plural, or by their numbers from 1.

    Args:
        names: The classes, which are counted from 0.
        unknown: Further labels that mean unsure.
        has_other: `other` is a label too, and has the number after the last class.
        thing: The classes are yes and no to this, and its name is a yes too.
    """

    def __init__(
        self,
        names: Sequence[str],
        unknown: Sequence[str] = (),
        has_other: bool = False,
        thing: str | None = None,
    ) -> None:
        self._names = names
        further = [OTHER, UNSURE] if has_other else [UNSURE]
        self.choices = [*names, *(word for word in further if word not in map(_plain, names))]
        """A labeller chooses from these."""
        numbers = range(len(names))
        # Later entries win, so that a class may be called `unknown` or `2`.
        words = dict.fromkeys(_EMPTY_WORDS, NO_LABEL) | dict.fromkeys(_UNSURE_WORDS, UNSURE_LABEL)
        if thing is not None:
            words |= {thing: 0} | dict.fromkeys(_YES_WORDS, 0) | dict.fromkeys(_NO_WORDS, 1)
        else:
            words |= {OTHER: len(names)} if has_other else {}
            words |= {str(number + 1): number for number in numbers}
            words |= {f"{name}s": number for number, name in enumerate(self._names)}
            words |= {name.removesuffix("s"): number for number, name in enumerate(self._names)}
        exact = dict(zip(self._names, numbers, strict=True)) | dict.fromkeys(unknown, UNSURE_LABEL)
        self._plain = {_plain(word): number for word, number in (*words.items(), *exact.items())}
        self._exact = {text_of(word): number for word, number in exact.items()}

    def number(self, cell: object) -> int | None:
        """Return the class that `cell` names, `NO_LABEL`, `UNSURE_LABEL`, or None where it is unknown."""
        return self._exact.get(text_of(cell), self._plain.get(_plain(cell)))

    def labels(self, layer: Layer, field: str) -> np.ndarray:
        """Return the `number` of each row's label. An unknown one is refused, since it may be any class."""
        texts = [text_of(cell) for cell in layer.table[field]]
        numbers = {text: self.number(text) for text in dict.fromkeys(texts)}
        if unknown := [text for text, number in numbers.items() if number is None]:
            quoted = [
                f"{text[:40]!r} in row {layer.row_numbers[texts.index(text)]}{self._guess(text)}"
                for text in unknown[:_MOST_QUOTED]
            ]
            cause = f"the field {field} holds labels that are none of the classes: {', '.join(quoted)}"
            more = f" and {len(unknown) - _MOST_QUOTED:,} more" * (len(unknown) > _MOST_QUOTED)
            remedy = f"Use only {', '.join(self.choices)}, or leave the label empty."
            raise OpenCityError(layer.path, cause + more, remedy)
        return np.array([numbers[text] for text in texts])

    def sums(self, texts: Sequence[str]) -> dict[str, list[int]]:
        """Return the classes of each sum that is written as `name = class + class`, by its name."""
        sums = {}
        for text in texts:
            name, _, terms = text.rpartition("=")
            numbers = [self.number(term) for term in terms.split("+")]
            known = [number for number in numbers if number is not None and number >= 0]
            if len(known) < len(numbers):
                remedy = f"Write it as “name = class + class”, with classes among {', '.join(self._names)}."
                raise OpenCityError("--sums", f"{text[:80]!r} names no classes of the map", remedy)
            sums[name.strip() or terms.strip()] = known
        return sums

    def _guess(self, text: str) -> str:
        close = difflib.get_close_matches(text[:40].casefold(), self.choices, 1)
        return f" (is it {close[0]}?)" if close else ""


def _plain(cell: object) -> str:
    """Return a label without its case, its accents, and whatever stands between its words."""
    letters = unicodedata.normalize("NFKD", folded(cell))
    return re.sub(r"[\s_\u0300-\u036f]|(?<=\w)[-.](?!\d)", "", letters)
