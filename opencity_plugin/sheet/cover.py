"""The land cover of zones as figures, and the words in which a sheet states them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from qgis.core import QgsGeometry

from ..styles import FEW_ZONES
from ..translation import tr
from .table import Line

CANOPY = "tree"
SEALED = "sealed surface"
SEALED_PARTS = "building", "sealed"
_MOST_LISTED = 2000
"""A sheet with more zones gives only the figures of all together."""
_MOST_UNSEEN_LISTED = 20
_LONGEST_NAME = 24
_LONGEST_CODE = 6
_SHADE = "#eeeeee"
CHECKED_SHADE = "#e6f1e6"


def class_titles() -> dict[str, str]:
    """Return the council's words for the classes and their sum, in the order of the table."""
    return {
        CANOPY: tr("Tree canopy"),
        SEALED: tr("Sealed surface"),
        "building": tr("Buildings"),
        "sealed": tr("Paving"),
        "low vegetation": tr("Low vegetation"),
        "bare ground": tr("Bare ground"),
        "water": tr("Water"),
    }


@dataclass(frozen=True)
class Zone:
    name: str
    shape: QgsGeometry
    square_metres: float | None
    """It is None for a zone with no area, as is `unseen`."""
    unseen: float | None
    """This is the percentage of the zone that the imagery does not show."""
    shares: Mapping[str, float | None]
    """These are the percentages of what was seen, by class, with the sealed surface."""
    check: Mapping[str, Any] | None = None
    """This is what `estimate-area` says of the zone."""

    @property
    def is_seen(self) -> bool:
        return self.shares[CANOPY] is not None

    def checked(self, name: str) -> Mapping[str, float] | None:
        """Return a class's `pct`, `low` and `high`, if the zone had points enough."""
        found = {**self.check["classes"], **self.check["sums"]}.get(name) if self.check else None
        return found if found and found["pct"] is not None else None

    def best(self, name: str) -> float | None:
        """Return a class's checked percentage, or else the map's."""
        found = self.checked(name)
        return found["pct"] if found else self.shares[name]


@dataclass(frozen=True)
class Cover:
    """`zones` are in the order of their names, and `whole` is all of them together."""

    zones: Sequence[Zone]
    whole: Zone
    imagery_date: str | None

    @property
    def listed(self) -> list[Zone]:
        """Return the zones of the table. A city's blocks often reach far beyond one flight."""
        seen = [zone for zone in self.zones if zone.is_seen]
        if len(seen) > _MOST_LISTED:
            return []
        return list(self.zones) if len(self.zones) - len(seen) <= _MOST_UNSEEN_LISTED else seen

    @property
    def has_few(self) -> bool:
        """Return whether the map has room for words in its zones."""
        return 0 < len(self.listed) <= FEW_ZONES

    @property
    def is_numbered(self) -> bool:
        """Return whether the map needs numbers, because some names are too long for it or occur twice."""
        names = [zone.name for zone in self.listed]
        longest = _LONGEST_NAME if self.has_few else _LONGEST_CODE
        return len(set(names)) < len(names) or any(len(name) > longest for name in names)

    def map_labels(self) -> list[str]:
        """Return a label for each listed zone: its name, its number, or both."""
        names = [zone.name for zone in self.listed]
        if not self.is_numbered:
            return names
        longest = _LONGEST_NAME if self.has_few else 0
        return [f"{n}: {name}" if len(name) <= longest else str(n) for n, name in enumerate(names, 1)]

    def subtitle(self) -> str:
        count = self.whole.name if len(self.zones) == 1 else tr("{:,} zones").format(len(self.zones))
        imagery = tr("Imagery of {}").format(self.imagery_date) if self.imagery_date else ""
        made = tr("Made on {}").format(date.today().isoformat())
        area = tr("{} ha").format(_hectares(self.whole.square_metres))
        return "  ·  ".join(filter(None, (count, area, imagery, made)))

    def headline(self, name: str) -> tuple[str, str]:
        """Return a figure for all zones together, and the line under it."""
        if found := self.whole.checked(name):
            return f"{_percent(found['pct'])}%", tr("95% interval: {low:.0f} to {high:.0f}%").format(**found)
        return f"{_percent(self.whole.shares[name])}%", tr("from the map, not checked")

    def verdict(self) -> tuple[str, str]:
        """Return whether the figures were checked: in a few words, and in full."""
        check = self.whole.check
        if not check:
            return tr("Not checked"), tr(
                "These figures come from an automatic map that was not compared with check points. They "
                "may be off by several percentage points, and by more in a small zone."
            )
        text = tr(
            "The map was right on {pct:.0f}% of the area (95% interval: {low:.0f} to {high:.0f}%). Figures "
            "with an interval are corrected for its errors. All others are not checked."
        )
        heading = tr("Checked at {:,} points").format(check["points"]["used"])
        return heading, text.format(**check["accuracy"]["overall"])

    def explanation(self, note: str) -> str:
        """Return what the figures mean and how they were checked, round the raster's own `note`."""
        method, _, credits = note.partition("\n")
        paragraphs = [
            tr(
                "Sealed surface is buildings plus paving, such as roads and yards. All is seen from above, "
                "so ground under a crown counts as tree canopy. Percentages are of the part of a zone "
                "that the imagery shows, and are rounded."
            ),
            method,
        ]
        if check := self.whole.check:
            # The table itself shows which zones had too few points.
            facts = [warning for warning in check["warnings"] if "groups of zones" not in warning]
            paragraphs.append(" ".join([tr("Check:"), check["method"], *facts]))
        if left_out := len(self.zones) - len(self.listed):
            reason = tr("they lie outside the imagery") if self.listed else tr("see the layer's table")
            paragraphs.append(tr("{:,} zones are not listed: {}.").format(left_out, reason))
        return "\n".join([*paragraphs, credits])

    def header(self) -> Line:
        words = class_titles() | {"building": tr("of which buildings"), "sealed": tr("of which paving")}
        titles = [f"{words.get(name, name)}\n%" for name in self.whole.shares]
        texts = [
            tr("No.") if self.is_numbered else "",
            tr("Zone"),
            tr("Area") + "\nha",
            *titles,
            tr("Not seen") + "\n%",
        ]
        return Line(texts, bold=True, shade=_SHADE)

    def total_lines(self) -> list[Line]:
        name = tr("{}, from the map").format(self.whole.name) if self.whole.check else self.whole.name
        return _lines(replace(self.whole, name=name), "", bold=True)

    def zone_lines(self) -> list[Line]:
        numbered = self.is_numbered
        return [
            line
            for number, zone in enumerate(self.listed, 1)
            for line in _lines(zone, str(number) if numbered else "")
        ]


def by_name(zone: Zone) -> list[Any]:
    """Return a key that sorts “Block 2” before “Block 10”, and “Älmhult” near “Alingsås”."""
    pieces = re.split(r"(\d{1,18})", unicodedata.normalize("NFKD", zone.name).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _lines(zone: Zone, number: str, bold: bool = False) -> list[Line]:
    shares = map(_percent, zone.shares.values())
    lines = [Line([number, zone.name, _hectares(zone.square_metres), *shares, _percent(zone.unseen)], bold)]
    if zone.check and zone.checked(CANOPY):
        points = zone.check["points"]
        label = tr("checked at {:,} points").format(points["used"] if isinstance(points, dict) else points)
        cells = (_with_interval(zone.checked(name)) for name in zone.shares)
        lines.append(Line(["", label, "", *cells, ""], bold, CHECKED_SHADE, follows=True))
    return lines


def _with_interval(found: Mapping[str, float] | None) -> str:
    return f"{_percent(found['pct'])}\n({found['low']:.0f}–{found['high']:.0f})" if found else "–"


def _percent(value: float | None) -> str:
    if value is None:
        return "–"
    return "<1" if 0.05 <= value <= 0.5 else f"{value:.0f}"


def _hectares(square_metres: float | None) -> str:
    if square_metres is None:
        return "–"
    return f"{square_metres / 1e4:,.{2 if square_metres < 1e6 else 0}f}"
