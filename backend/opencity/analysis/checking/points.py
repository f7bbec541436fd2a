"""Reading a layer of check points: where they lie, how they were drawn, and what their labels mean."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.checking.class_map import ClassMap
from opencity.analysis.labels.spelling import folded, text_of
from opencity.errors import OpenCityError
from opencity.io.layers import Layer, read_layer, single_parts
from opencity.io.outputs import PathLike
from opencity.options.table.measuring import DESIGN_FIELDS, LABEL_FIELD

LABEL = LABEL_FIELD.default
MOST_POINTS = 1_000_000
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


@dataclass(frozen=True)
class Points:
    """A layer's points on a map. Each array has an entry for each row."""

    layer: Layer
    xy: np.ndarray
    """These are positions in the map's cell space, and NaN for a row with none."""
    classes: np.ndarray
    """It holds the map's class, or -1 off the map."""
    confidence: np.ndarray
    key: str | None
    """It names the map and the area that the points were drawn on, if they say so."""
    is_drawn: np.ndarray
    """It is False for a row that was added to a drawn sample, or that has no position."""

    def inside(self, region: shapely.Geometry | None) -> np.ndarray:
        """Return which points lie on seen cells in `region`, which is in cell space."""
        if region is None:
            return self.classes >= 0
        shapely.prepare(region)
        return (self.classes >= 0) & shapely.intersects_xy(region, *self.xy.T)

    def recorded_strata(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each drawn point's stratum, counted from 0, and each stratum's square metres."""
        rows = np.flatnonzero(self.is_drawn)
        table = self.layer.table.reindex(columns=DESIGN_FIELDS[1:]).iloc[rows]
        texts = [[folded(cell) for cell in row] for row in table.to_numpy()]
        remedy = "Restore these fields as they were drawn, or give the map that the points were drawn on."
        for row, cells in zip(rows, texts, strict=True):
            if not all(re.fullmatch(r"[1-9][0-9]{0,16}", cell) for cell in cells):
                cause = f"row {self.layer.row_numbers[row]} has no whole numbers in stratum and stratum_m2"
                raise OpenCityError(self.layer.path, cause, remedy)
        strata, own = np.unique(np.array(texts, np.int64), axis=0, return_inverse=True)
        if len(set(strata[:, 0])) < len(strata):
            raise OpenCityError(self.layer.path, "points of one stratum differ in stratum_m2", remedy)
        members = np.full(len(self.xy), -1)
        members[rows] = own
        return members, strata[:, 1].astype(float)


def read_points(source: PathLike, class_map: ClassMap, field: str | None, layer: str | None = None) -> Points:
    """Read the points of a layer, with its `field` of labels."""
    read = read_layer(source, layer, [field] if field else [], DESIGN_FIELDS)
    if not 0 < len(read) <= MOST_POINTS:
        remedy = f"Choose a layer of at most {MOST_POINTS:,} points, such as draw-sample makes."
        raise OpenCityError(read.path, f"it holds {len(read):,} rows", remedy)
    parts, rows = single_parts(read.shapes_on(class_map.cells))
    if shapely.get_dimensions(parts).any() or len(set(rows)) < len(rows):
        remedy = "Choose a layer with one point a row, such as draw-sample makes."
        raise OpenCityError(read.path, "it holds other shapes than single points", remedy)
    xy = np.full((len(read), 2), np.nan)
    xy[rows] = shapely.get_coordinates(parts)
    keys = np.array([_key(cell) for cell in read.table.get(DESIGN_FIELDS[0], [""] * len(read))])
    named = sorted(set(keys.tolist()) - {""})
    if len(named) > 1:
        cause = f"it mixes points that were drawn on {len(named)} maps or areas"
        raise OpenCityError(read.path, cause, "Select the points that share one value of the field sample.")
    key = next(iter(named), None)
    return Points(read, xy, *class_map.at(xy), key, (keys == (key or "")) & ~np.isnan(xy[:, 0]))


def _key(cell: object) -> str:
    """A user's own field of the same name says nothing of the design."""
    text = folded(cell)
    return text if re.fullmatch(r"map[0-9a-f]{12}(-area[0-9a-f]{6})?", text) else ""


def label_choices(class_map: ClassMap) -> list[str]:
    """Return what a labeller chooses from."""
    own = set(map(_plain, class_map.names))
    further = [UNSURE] if class_map.is_find else [OTHER, UNSURE]
    return [*class_map.names, *(word for word in further if word not in own)]


class ClassNames:
    """The ways in which people write a map's classes. `other` has the number after the last class."""

    def __init__(self, class_map: ClassMap, unknown: Sequence[str] = ()) -> None:
        self._names = class_map.names
        self._choices = label_choices(class_map)
        numbers = range(len(self._names))
        # Later entries win, so that a class may be called `unknown` or `2`.
        words = dict.fromkeys(_EMPTY_WORDS, NO_LABEL) | dict.fromkeys(_UNSURE_WORDS, UNSURE_LABEL)
        if class_map.is_find:
            words |= {class_map.title: 0} | dict.fromkeys(_YES_WORDS, 0) | dict.fromkeys(_NO_WORDS, 1)
        else:
            words |= {OTHER: len(self._names)} | {str(number + 1): number for number in numbers}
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
            cause = f"the field {field} holds labels that are no class of the map: {', '.join(quoted)}"
            more = f" and {len(unknown) - _MOST_QUOTED:,} more" * (len(unknown) > _MOST_QUOTED)
            remedy = f"Use only {', '.join(self._choices)}. Or name those that mean unsure with --unknown."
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
        close = difflib.get_close_matches(text[:40].casefold(), self._choices, 1)
        return f" (is it {close[0]}?)" if close else ""


def _plain(cell: object) -> str:
    """Return a label without its case, its accents, and whatever stands between its words."""
    letters = unicodedata.normalize("NFKD", folded(cell))
    return re.sub(r"[\s_\u0300-\u036f]|(?<=\w)[-.](?!\d)", "", letters)
