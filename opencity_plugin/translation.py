"""Translatable strings: `xgettext --keyword=tr` finds them, and catalogues go under i18n/."""

import gettext
import re
from collections.abc import Callable
from functools import cache

from .files import ROOT
from .shared.options import packaged

locale: Callable[[], str] = str
"""It names the language. The entry point puts QGIS's function here, and until then texts are English."""


def tr(text: str) -> str:
    return catalogue().gettext(text)


@cache
def catalogue() -> gettext.NullTranslations:
    """Return the catalogue in i18n/ for QGIS's language, which changes only with a restart."""
    return gettext.translation("opencity", ROOT / "i18n", [locale()], fallback=True)


def phrase_language() -> str:
    """Return the language of QGIS, or English where phrases are not read in that."""
    own = re.split(r"[-_@]", locale())[0]
    known = (code for code, it in packaged("languages").items() if own in (code, *it.get("aliases", ())))
    return next(known, "en")
