"""What stands where in the sample town, in metres east and north of its south-west corner."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from opencity.geometry import Box

SIDE = 300.0
PITCH = 72.0
"""This is the distance from one street's centre line to the next."""
STREET = 12.0
"""This is a street's width, pavements included."""
STOREY = 3.0

# North at the top: Old town, Suburb, Modern, Park, Lake.
_MAP = ("SSPL", "SOOP", "OOOM", "SMMM")
_KINDS = {"O": "old", "S": "suburban", "M": "modern", "P": "park", "L": "lake"}


@dataclass(frozen=True)
class Style:
    """How one kind of block is built up. Pairs are ranges."""

    lots_a_row: int
    side_gap: float
    setback: float
    depth: tuple[float, float]
    floors: tuple[int, int]
    years: tuple[int, int]
    trees_a_lot: float


STYLES = {
    "old": Style(6, 0.15, 0.5, (11, 15), (3, 4), (1870, 1925), 0.5),
    "suburban": Style(4, 2.2, 5, (8.5, 11), (1, 2), (1935, 1975), 1.3),
    "modern": Style(2, 3, 2, (13, 16), (3, 7), (1985, 2022), 0.5),
}


@dataclass(frozen=True)
class Building:
    footprint: Box
    style: str
    floors: int
    year: int

    @property
    def eaves(self) -> float:
        return self.floors * STOREY + 0.5

    @property
    def pitched(self) -> bool:
        """Return whether the roof has a ridge, which then runs west to east."""
        return self.style != "modern"

    @property
    def ridge(self) -> float:
        return self.eaves + (0.32 * (self.footprint.north - self.footprint.south) if self.pitched else 0)


@dataclass(frozen=True)
class Tree:
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Block:
    """The land between four streets."""

    area: Box
    kind: str

    @property
    def centre(self) -> tuple[float, float]:
        return (self.area.west + self.area.east) / 2, (self.area.south + self.area.north) / 2

    def halves(self) -> tuple[Box, Box]:
        """Return the southern and the northern row of lots."""
        area = self.area
        middle = self.centre[1]
        return Box(area.west, area.south, area.east, middle), Box(area.west, middle, area.east, area.north)


@dataclass(frozen=True)
class Lot:
    area: Box
    kind: str
    building: Building | None = None


@dataclass
class Plan:
    blocks: list[Block] = field(default_factory=list)
    lots: list[Lot] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)

    @property
    def buildings(self) -> list[Building]:
        return [lot.building for lot in self.lots if lot.building]


def street_lines() -> list[float]:
    """Return the streets' centre lines, which are the same along both axes."""
    return [STREET / 2 + PITCH * line for line in range(len(_MAP) + 1)]


def lay_out(rng: np.random.Generator) -> Plan:
    """The streets and districts are fixed; every building and tree depends on `rng`."""
    plan = Plan()
    for row, letters in enumerate(reversed(_MAP)):
        for column, letter in enumerate(letters):
            west = STREET + PITCH * column
            south = STREET + PITCH * row
            size = PITCH - STREET
            block = Block(Box(west, south, west + size, south + size), _KINDS[letter])
            plan.blocks.append(block)
            (_build_up if block.kind in STYLES else _plant)(plan, block, rng)
    return plan


def _build_up(plan: Plan, block: Block, rng: np.random.Generator) -> None:
    style = STYLES[block.kind]
    edges = np.linspace(block.area.west, block.area.east, style.lots_a_row + 1).tolist()
    for faces_north, half in enumerate(block.halves()):
        for west, east in pairwise(edges):
            area = Box(west, half.south, east, half.north)
            plan.lots.append(Lot(area, block.kind, _building(area, block.kind, bool(faces_north), rng)))
            for _ in range(int(style.trees_a_lot + rng.random())):
                y = block.centre[1] + rng.uniform(2, 7) * (1 if faces_north else -1)
                plan.trees.append(Tree(rng.uniform(west + 3, east - 3), y, rng.uniform(2.5, 4.5)))


def _building(lot: Box, kind: str, faces_north: bool, rng: np.random.Generator) -> Building:
    style = STYLES[kind]
    depth = round(rng.uniform(*style.depth), 1)
    setback = round(style.setback * rng.uniform(0.7, 1.3), 1)
    south = lot.north - setback - depth if faces_north else lot.south + setback
    return Building(
        Box(lot.west + style.side_gap, south, lot.east - style.side_gap, south + depth),
        kind,
        floors=int(rng.integers(*style.floors, endpoint=True)),
        year=int(rng.integers(*style.years, endpoint=True)),
    )


def _plant(plan: Plan, block: Block, rng: np.random.Generator) -> None:
    """Plant a wood round a lawn, or a few trees on the lake's shore."""
    plan.lots.append(Lot(block.area, block.kind))
    clearing, tries = (32, 70) if block.kind == "lake" else (15, 60)
    for x, y in rng.uniform(-26, 26, (tries, 2)).tolist():
        if np.hypot(x, y) > clearing:
            plan.trees.append(Tree(block.centre[0] + x, block.centre[1] + y, rng.uniform(3.5, 5.5)))
