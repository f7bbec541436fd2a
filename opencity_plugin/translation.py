"""Translatable strings: `xgettext --keyword=tr` finds them, and catalogues go under i18n/."""

import gettext
from functools import cache

from qgis.core import QgsApplication

from .files import ROOT


def tr(text: str) -> str:
    return catalogue().gettext(text)


@cache
def catalogue() -> gettext.NullTranslations:
    """Return the catalogue in i18n/ for QGIS's language, which changes only with a restart."""
    return gettext.translation("opencity", ROOT / "i18n", [QgsApplication.locale()], fallback=True)
