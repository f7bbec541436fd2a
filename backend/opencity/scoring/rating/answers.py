"""Reading a rating out of a chat model's words. Where that would take a guess, there is none."""

import math
import re
import unicodedata
from collections.abc import Sequence

_LONGEST = 2000
_REFUSAL = re.compile(
    r"<think>|\b(sorry|apolog|can ?not|can['’]t|unable|not able|not possible|impossible|error)"
)
_TO = r" ?(?:-|–|—|to|and) ?"
_SCALE = re.compile(rf"(?<![\d.])0{_TO}10(?!\d)")
_OUT_OF_TEN = re.compile(r" ?(?:/|out of) ?10(?![\d]|\.\d)")
_ASIDE = re.compile(r"\([^()]*[^\d\s().,][^()]*\)")
_LIST_MARKER = re.compile(r"^ ?(?:\d[.)]|-) (?=\S)", re.MULTILINE)
_NUMBER = r"\d+(?:\.\d+)?"
_RATING = re.compile(
    rf"(?<![\w.$€£#/−-])({_NUMBER})(?:{_TO}({_NUMBER}))?(?= ?(?:[;!}})\]]|[.,](?: |$)|,\d|$))", re.MULTILINE
)
"""This is a number, or a range, that ends its clause. The 3 of "3 buildings" is no rating."""
_WIDEST_RANGE = 2


def read_rating(answer: str, subjects: Sequence[str] = (), place: int = 0) -> float:
    """Return the rating from 0 to 10, or NaN.

    A question may ask for several at once. `subjects` then holds a pattern for each one's name, in the order
    of asking, and `place` says which is wanted.
    """
    answer = answer.rpartition("</think>")[2].strip()
    if len(answer) > _LONGEST or _REFUSAL.search(text := _tidied(answer)):
        return math.nan
    if subjects:
        text = re.sub(r"(?<=\d) (?=\d)", ", ", text)
    else:
        text = re.sub(r"(?<![\d,])(\d),(\d)(?!\d|,\d)", r"\1.\2", text)
    found = list(_RATING.finditer(text))
    if sum(map(_numbers, found)) != len(re.findall(_NUMBER, text)):
        return math.nan
    names = [
        text[start : it.start()] for start, it in zip([0, *(it.end() for it in found)], found, strict=False)
    ]
    if any(re.search(subject, text) for subject in subjects):
        named = [[at for at, it in enumerate(subjects) if re.search(it, name)] for name in names]
        if named.count([place]) != 1:
            return math.nan
        place = named.index([place])
    elif len(found) != max(len(subjects), 1):
        return math.nan
    low = float(found[place][1])
    high = float(found[place][2] or found[place][1])
    return (low + high) / 2 if low <= high <= min(low + _WIDEST_RANGE, 10) else math.nan


def _tidied(answer: str) -> str:
    """Return the answer less Markdown, remarks in brackets, and what only repeats the scale."""
    text = unicodedata.normalize("NFKC", answer).lower()
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"[*`\"_]", "", text)).replace("。", ".").strip()
    if "\n" in text:
        text = _LIST_MARKER.sub("", text)
    text = _OUT_OF_TEN.sub(";", _SCALE.sub(";", _ASIDE.sub("", text)))
    return re.sub(" +", " ", text)


def _numbers(rating: re.Match[str]) -> int:
    return 2 if rating[2] else 1
