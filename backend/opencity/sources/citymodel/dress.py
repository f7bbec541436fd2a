"""Which texture or colour each polygon shows, and where in the texture its corners lie."""

import re
from collections import Counter

import numpy as np

from opencity.sources.citymodel.city import City, firsts, positions, spans, table

_NO_PHOTO = re.compile(
    r"infra|therm|solar|irradia|noise|night|nacht|(?<![a-z])[nc]?ir(?![a-z])", re.IGNORECASE
)
"""A theme of such a name shows an analysis, or light that the eye does not see."""


class Dress:
    """A polygon takes the first theme that has a texture for it, and else the first that has a colour.

    Themes go by the number of polygons that they texture. With `theme`, no other counts.
    """

    def __init__(self, city: City, theme: str | None) -> None:
        self._city = city
        self._ring_starts = table(city.ring_starts)
        outlines = table(city.polygon_starts)[:-1]
        mapped = table(city.mapped_rings, 4)
        fits = mapped[:, 3] >= np.diff(self._ring_starts)[mapped[:, 0]]
        self._mapped = mapped[fits]
        self._mapped_keys = self._mapped[:, 0] * len(city.styles) + self._mapped[:, 1]
        polygons = np.searchsorted(outlines, self._mapped[:, 0], side="right") - 1
        by_outline = np.column_stack([polygons, self._mapped[:, 1], np.full(len(polygons), -1)])
        is_outline = (polygons >= 0) & (np.append(outlines, -1)[polygons] == self._mapped[:, 0])
        offers = np.concatenate([by_outline[is_outline], table(city.styled_polygons, 3)[::-1]])
        has_image = np.array([style.image is not None for style in city.styles], bool)
        has_colour = np.array([style.colour is not None for style in city.styles], bool)
        uses = np.bincount(offers[:, 1], minlength=len(city.styles))
        self.themes = self._themes(uses * has_image)
        """These are the themes with textures, in order."""
        self.style, self._projection = self._first(offers, self._ranks(has_image, uses, theme))
        """Each polygon's texture, or -1."""
        self.material = self._first(offers, self._ranks(has_colour, uses, theme))[0]
        short = np.searchsorted(outlines, mapped[~fits, 0], side="right") - 1
        city.left_out["Polygons with too few texture coordinates, so without their texture"] += int(
            np.count_nonzero(np.append(self.style, 0)[np.unique(short)] < 0)
        )

    def mapped_uv(self, rings: np.ndarray, styles: np.ndarray) -> np.ndarray:
        """Return (n, 2) for the corners of `rings`, from the bottom left. NaN stands for none."""
        rows = positions(self._mapped_keys, rings * len(self._city.styles) + styles)
        starts = np.append(self._mapped[:, 2], 0)[rows]
        at, owners = spans(starts, starts + self._ring_starts[rings + 1] - self._ring_starts[rings])
        is_listed = (rows >= 0)[owners] & (styles >= 0)[owners]
        uv = np.full((len(at), 2), np.nan)
        uv[is_listed] = table(self._city.uv, 2)[at[is_listed]]
        return uv

    def projected_uv(self, polygons: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return (n, 2) for `points` of `polygons` by their matrices, or NaN where they have none."""
        uv = np.full((len(points), 2), np.nan)
        has_one = self._projection[polygons] >= 0
        matrices = table(self._city.projections, 12)[self._projection[polygons[has_one]]].reshape(-1, 3, 4)
        projected = np.einsum("nij,nj->ni", matrices[..., :3], points[has_one]) + matrices[..., 3]
        uv[has_one] = projected[:, :2] / projected[:, 2:]
        return uv

    def georeferenced(self, polygons: np.ndarray) -> np.ndarray:
        """Return which of `polygons` have a texture that is placed on the map, and not on them."""
        styles = self.style[polygons]
        outlines = table(self._city.polygon_starts)[polygons]
        is_mapped = positions(self._mapped_keys, outlines * len(self._city.styles) + styles) >= 0
        return (styles >= 0) & ~is_mapped & (self._projection[polygons] < 0)

    def _themes(self, uses: np.ndarray) -> list[str]:
        counts: Counter[str] = Counter()
        for number in np.flatnonzero(uses).tolist():
            counts[self._city.styles[number].theme] += int(uses[number])
        return sorted(counts, key=lambda name: (_NO_PHOTO.search(name) is not None, -counts[name]))

    def _ranks(self, is_of_kind: np.ndarray, uses: np.ndarray, theme: str | None) -> np.ndarray:
        """Return the rank of each style, or -1 for one that is not shown. A back side comes last."""
        names = self._themes(uses * is_of_kind)
        if theme is not None:
            names = [name for name in names if name.casefold() == theme.casefold()]
        elif photos := {name for name in [*self.themes, *names] if not _NO_PHOTO.search(name)}:
            names = [name for name in names if name in photos]
        ranks = {name: rank for rank, name in enumerate(names)}
        found = [
            ranks[style.theme] + len(ranks) * (not style.is_front) if style.theme in ranks else -1
            for style in self._city.styles
        ]
        return np.where(is_of_kind, np.array(found, np.int64), -1)

    def _first(self, offers: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Return the style and the projection of each polygon's best offer, as (2, polygons)."""
        offers = offers[ranks[offers[:, 1]] >= 0]
        best = offers[firsts([offers[:, 0]], [ranks[offers[:, 1]]])]
        chosen = np.full((2, self._city.polygon_count), -1)
        chosen[:, best[:, 0]] = best[:, 1:].T
        return chosen
