"""The language that phrases are read in, and its negations, which the model passes over."""

import ctypes
import locale
import os
import plistlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from opencity.errors import OpenCityError
from opencity.options import packaged

ENGLISH = "en"
LANGUAGES = packaged("languages")

_VARIABLES = "LC_ALL", "LC_MESSAGES", "LANG"
_MAC_PREFERENCES = "Library/Preferences/.GlobalPreferences.plist"


def choose_language(asked: str | None) -> str:
    """Return the code of the language `asked`, which is a code, a locale or a name, or else the system's.

    A system whose language is not in `LANGUAGES` gets English, which puts phrases to the model as they are.
    """
    if not asked:
        return _find(system_locale()) or ENGLISH
    if code := _find(asked):
        return code
    remedy = f"Choose among {', '.join(LANGUAGES)}. With en, a phrase in any language is read as it stands."
    raise OpenCityError("--language", f"{asked!r} is unknown", remedy)


def system_locale() -> str:
    """Return the name of the user's locale, such as nl_NL.UTF-8. Variables outrank the system's settings."""
    named = next(filter(None, map(os.environ.get, _VARIABLES)), "")
    if named in ("C", "POSIX"):
        return named
    return os.environ.get("LANGUAGE") or named or _desktop_locale()


def _desktop_locale() -> str:
    if sys.platform == "win32":
        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    try:
        return plistlib.loads((Path.home() / _MAC_PREFERENCES).read_bytes())["AppleLanguages"][0]
    except (OSError, ValueError, LookupError):
        return ""


def _find(name: str) -> str | None:
    start = re.split(r"[-_.@:]", name.strip().lower())[0]
    for code, language in LANGUAGES.items():
        if start in (code, language["name"].lower(), *language.get("aliases", ())):
            return code
    return None


LITERAL = re.compile(r"\[([^\[\]]*)\]")
"""Words in square brackets are taken as they stand."""


@dataclass(frozen=True)
class Negation:
    words: str
    before: str
    after: str
    """These are the rest of the phrase on either side of `words`, as it was typed."""
    reverses: bool
    """It says whether the phrase is just the opposite of `after`."""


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
