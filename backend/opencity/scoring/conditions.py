"""Conditions on height above ground and on slope, which a place must meet as well as the phrase."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np

from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.options.table.finding import CONDITIONS

_METRES = {"m": 1, "ft": 0.3048}
_CONDITION = re.compile(
    r"(?:,|\b(?:and|that (?:is|are)|which (?:is|are))\b|\s)*\b"
    r"(?:(?P<word>higher|taller|steeper|lower|shorter|flatter) than|"
    r"(?P<side>over|above|more than|under|below|less than))"
    r" (?P<number>\d+(?:\.\d+|,\d\d?)?) ?"
    r"(?:(?P<m>m|met(?:re|er)s?)\b|(?P<ft>ft|feet|foot)\b|(?P<degrees>°|deg(?:rees?)?\b))"
    r"(?P<high> (?:high|tall|in height|above (?:the )?ground))?",
    re.IGNORECASE,
)
_LOWER_LIMITS = "higher", "taller", "steeper", "over", "above", "more than"


@dataclass(frozen=True)
class Conditions:
    """Limits in metres above the ground, and in degrees. None is no limit."""

    min_height: float | None = None
    max_height: float | None = None
    min_slope: float | None = None
    max_slope: float | None = None

    def __bool__(self) -> bool:
        return bool(self._given)

    @property
    def words(self) -> list[str]:
        """Each condition, as a phrase may hold it."""
        forms = "higher than {:g} m", "lower than {:g} m", "steeper than {:g}°", "flatter than {:g}°"
        limits = asdict(self).values()
        return [form.format(limit) for form, limit in zip(forms, limits, strict=True) if limit is not None]

    def updated(self, other: "Conditions") -> "Conditions":
        """Return these conditions with those that `other` sets in their place."""
        return replace(self, **other._given)

    def check(self) -> None:
        """Refuse limits that nothing can meet."""
        for option in CONDITIONS:
            lowest, highest = option.limits or (0, np.inf)
            if not lowest <= self._given.get(option.name, lowest) <= highest:
                cause = f"{self._given[option.name]:g} is out of range"
                raise OpenCityError(option.flag, cause, f"Give a number from {lowest} to {highest:,}.")
        for name in "height", "slope":
            if self._given.get(f"min_{name}", -1) >= self._given.get(f"max_{name}", np.inf):
                cause = f"nothing is {' and '.join(self.words)}"
                raise OpenCityError(f"--min-{name}", cause, f"Make it less than --max-{name}.")

    def check_cloud(self, cloud: StoredCloud) -> None:
        """Refuse a cloud that could only ever answer with nothing, or with everything."""
        from opencity.scoring.heights import has_heights  # Its filters take a tenth of a second to import.

        if self and not has_heights(cloud):
            cause = f"it has no heights, so it cannot tell what is {self.words[0]}"
            remedy = "Leave the condition out, or build from a mesh, or from an orthophoto with --surface."
            raise OpenCityError(cloud.path, cause, remedy)

    def test(self, cloud: StoredCloud) -> Callable[[np.ndarray], np.ndarray] | None:
        """Return the function that says which of the cloud's positions (n, 3) pass, if any can fail."""
        if not self:
            return None
        from opencity.scoring.heights import Heights

        heights = Heights.of(cloud)

        def passes(positions: np.ndarray) -> np.ndarray:
            relief = heights.at(positions)
            passing = np.ones(len(positions), bool)
            for name, limit in self._given.items():
                side, measure = name.split("_")
                values = getattr(relief, measure)
                passing &= values >= limit if side == "min" else values <= limit
            return passing

        return passes

    @property
    def _given(self) -> dict[str, float]:
        return {name: limit for name, limit in asdict(self).items() if limit is not None}


def split_conditions(phrase: str) -> tuple[str, Conditions]:
    """Return the thing that “tree higher than 10 m” or “roof over 30°” names, and its conditions.

    “Over 10 m” alone may be a length, so it is left in the phrase unless “high” follows.
    """
    limits = {}

    def take(match: re.Match[str]) -> str:
        word = (match["word"] or match["side"]).lower()
        is_slope = bool(match["degrees"])
        if is_slope != (word in ("steeper", "flatter")) if match["word"] else not (is_slope or match["high"]):
            return match[0]
        name = f"{'min' if word in _LOWER_LIMITS else 'max'}_{'slope' if is_slope else 'height'}"
        limits[name] = round(
            float(match["number"].replace(",", ".")) * _METRES["ft" if match["ft"] else "m"], 2
        )
        return ""

    return _CONDITION.sub(take, phrase).strip(), Conditions(**limits)
