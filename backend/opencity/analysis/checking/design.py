"""How a sample is weighted, which depends on whether it was drawn on the map that it checks.

A plain random sample, and one that is stratified by this map's classes, are both even within each class. So
the map's classes are their strata. A sample from another map keeps the strata that it was drawn with.
"""

from dataclasses import dataclass, replace

import numpy as np

from opencity.analysis.checking.intervals import Interval, Rates, Strata, part_of_sum


@dataclass(frozen=True)
class Design:
    """Strata, and the points that were drawn in them. Each array has an entry for each point."""

    strata: Strata
    members: np.ndarray
    """It holds each point's stratum, or -1 for a point that is no part of the sample."""
    mapped: np.ndarray
    confidence: np.ndarray
    labels: np.ndarray
    """It holds the true class, or a negative number where that is not known."""
    is_by_class: bool
    """The strata are the map's own classes."""

    @property
    def used(self) -> np.ndarray:
        """It says which points count."""
        return (self.members >= 0) & (self.labels >= 0)

    def within(self, inside: np.ndarray, measured: Strata | None = None) -> "Design":
        """Return the design of the part of the area that holds the points `inside`.

        `measured` has the map's classes there. Other strata's areas there are estimated from the points.
        """
        drawn = self.members >= 0
        estimated = self.strata.within(self.members[drawn], inside[drawn])
        strata = measured if measured and self.is_by_class else estimated
        return replace(self, strata=strata, members=np.where(inside, self.members, -1))

    def rates(self, things: np.ndarray, assumed: np.ndarray | None = None) -> Rates:
        """Return the rates of `things` (things, labels), each of which is some of the labels.

        A stratum with no labelled point has the rates `assumed`, and by default those that the map shows.
        """
        if assumed is None:
            assumed = things[:, :-1] @ self._mapped_shares(things.shape[1] - 1).T
        return self._rates(things.T[self.labels.clip(min=0)], assumed)

    def overall_accuracy(self) -> Interval:
        """Return the share of the area on which the map is right."""
        return self._agreement().shares()

    def users_accuracy(self, count: int) -> list[Interval | None]:
        """Return how much of what the map shows as each of `count` classes truly is that class."""
        return [self._accuracy_where(self.mapped == number) for number in range(count)]

    def producers_accuracy(self, count: int) -> list[Interval | None]:
        """Return how much of what truly is each of `count` classes the map shows as that class."""
        if not self.is_by_class:
            labelled = replace(self, members=np.where(self.used, self.members, -1))
            return [labelled._accuracy_where(self.labels == number) for number in range(count)]
        # The interval must allow for misses in a large stratum even where no point has shown one.
        rates = self.rates(np.eye(count, count + 1))
        found = part_of_sum(rates.shares(np.eye(count)), rates.shares(1 - np.eye(count)))
        seen = np.isin(np.arange(count), self.labels[self.used])
        return [
            Interval(*(it[[number]] for it in found)) if seen[number] else None for number in range(count)
        ]

    def _accuracy_where(self, inside: np.ndarray) -> Interval | None:
        if not (inside & self.used).any():
            return None
        part = self.within(inside)
        if self.is_by_class:
            part = replace(part, strata=replace(part.strata, mean_confidence=self.strata.mean_confidence))
        return part.overall_accuracy()

    def _agreement(self) -> Rates:
        is_right = self.labels == self.mapped
        return self._rates(
            is_right[:, None], np.full((1, len(self.strata.areas)), is_right[self.used].mean())
        )

    def _rates(self, hits: np.ndarray, assumed: np.ndarray) -> Rates:
        used = self.used
        return self.strata.rates(self.members[used], hits[used], self.confidence[used], assumed)

    def _mapped_shares(self, count: int) -> np.ndarray:
        """Return the map's shares (strata, classes) of each stratum."""
        if self.is_by_class:
            return np.eye(count)
        points = np.zeros((len(self.strata.areas), count))
        drawn = self.members >= 0
        np.add.at(points, (self.members[drawn], self.mapped[drawn]), 1)
        return points / points.sum(axis=1, keepdims=True).clip(min=1)
