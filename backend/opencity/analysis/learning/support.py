"""The size of the places that the labels describe, and the places to which they can be carried."""

from dataclasses import dataclass

import numpy as np

from opencity.errors import OpenCityError

_ALIKE = 1.5
"""Typical areas within this factor of each other count as one size."""


@dataclass(frozen=True)
class Support:
    square_metres: list[float]
    """The quartiles of the labelled features' true areas, which are 0 for points and lines."""
    totals: bool
    """Whether a label is a sum over its polygon, such as a population."""

    @staticmethod
    def of(square_metres: np.ndarray, totals: bool) -> "Support":
        return Support(np.quantile(square_metres, [0.25, 0.5, 0.75]).tolist(), totals)

    @property
    def is_points(self) -> bool:
        return self.square_metres[1] == 0

    def check(self, field: str, subject: object, places: str, square_metres: float) -> None:
        """Refuse to give totals to `places` whose typical area is unlike that of the labelled polygons."""
        low, median, high = self.square_metres
        if self.totals and not min(low, median / _ALIKE) <= square_metres <= max(high, median * _ALIKE):
            size = f"{square_metres:,.0f} m²" if square_metres else "no area"
            raise OpenCityError(
                subject,
                f"{field} looks like a count or total for polygons of about {median:,.0f} m². Each of these "
                f"{places} of {size} would get a whole polygon's total, and their sum would be wrong",
                "Learn it per km² (--per-km2). If it is a mean or a rate, say so (--quantity mean).",
            )
