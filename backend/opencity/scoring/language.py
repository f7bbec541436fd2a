"""The language that phrases are read in."""

import ctypes
import locale
import os
import plistlib
import re
import sys
from pathlib import Path

from opencity.defaults import defaults
from opencity.errors import OpenCityError

ENGLISH = "en"
LANGUAGES = defaults("languages")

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
