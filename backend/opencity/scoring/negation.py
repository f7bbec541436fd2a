"""Finding the words that negate a phrase. The model passes over them: to it, "no trees" shows trees.

`languages.json` holds regular expressions for whole words. A user may write in any language, so those of all
languages apply, apart from the lists called `own_…`, whose words mean something else elsewhere.

- `opposites` negate the whole phrase where they start it, and `negations` negate a part of it.
- `names` only look like negations, as "no parking sign" does.
- An `ambiguous` word is another language's opposite, and an ordinary word in this one.
"""

import re
from dataclasses import dataclass

from opencity.scoring.language import LANGUAGES

LITERAL = re.compile(r"\[([^\[\]]*)\]")
"""Words in square brackets are taken as they stand."""


@dataclass(frozen=True)
class Negation:
    words: str
    before: str
    after: str
    """The rest of the phrase on either side of `words`, as it was typed."""
    reverses: bool
    """Whether the phrase is just the opposite of `after`."""


def find_negation(phrase: str, language: str) -> Negation | None:
    """Return the first negation in a cleaned phrase."""
    text = LITERAL.sub(_masked, phrase)
    text = re.sub(r"[^\w\0]|_", " ", text)
    text = re.sub(_pattern(language, "names"), _masked, text)
    found = re.search(_pattern(language, "opposites", "negations"), text)
    if not found:
        return None
    before = phrase[: found.start()].strip(" ,;:-(\"'")
    after = phrase[found.end() :].strip(" ,;:-)\"'.!")
    opens = not before and re.fullmatch(_pattern(language, "opposites"), found[0])
    plain = re.fullmatch(r"( \w+){1,2}\W*", phrase[found.end() :])
    reverses = bool(opens and plain) and found[0].lower() not in LANGUAGES[language].get("ambiguous", ())
    return Negation(phrase[found.start() : found.end()], before, after, reverses)


def _pattern(language: str, *lists: str) -> str:
    words = [word for entry in LANGUAGES.values() for name in lists for word in entry.get(name, ())]
    words += [word for name in lists for word in LANGUAGES[language].get(f"own_{name}", ())]
    return rf"(?i)\b(?:{'|'.join(sorted(words, key=len, reverse=True))})\b"


def _masked(match: re.Match[str]) -> str:
    return "\0" * len(match[0])
