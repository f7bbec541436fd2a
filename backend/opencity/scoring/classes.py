"""The classes that a user asks for: their names, the things in each, and colours that fit them."""

import colorsys
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from opencity.errors import OpenCityError
from opencity.io.qml import class_colour
from opencity.options import packaged
from opencity.options.palettes import NAMED
from opencity.scoring.language import ENGLISH, choose_language
from opencity.scoring.phrases import MOST_PROMPTS, Phrases, Prompts, check_different, prompt_list

LAND_COVER = "land-cover"
MOST_CLASSES = 32
_COLOUR = re.compile(r"\s*(#[0-9a-fA-F]{6})\b")
_SHADES = (0, 0), (0.17, 0.03), (-0.15, -0.03), (0.3, -0.04), (-0.26, 0.05), (0.08, 0.09), (-0.07, -0.09)
"""Classes of one kind differ by these steps of lightness and hue."""
_LEAST_DISTANCE = 45
"""Two colours of a map lie at least this far apart in sRGB."""


@dataclass(frozen=True)
class MapClass:
    """One class of a map."""

    name: str
    members: Sequence[str]
    """A place belongs to the class if it is any of these."""
    colour: str | None = None


@dataclass(frozen=True)
class Legend:
    """The classes of one map, which it numbers from 1."""

    classes: Sequence[MapClass]
    language: str
    is_preset: bool = False

    @staticmethod
    def of(texts: Prompts, preset: str | None, language: str | None) -> "Legend":
        """Read a preset, or the user's classes: `name`, or `name #colour: thing; thing`."""
        if preset and texts:
            remedy = "Give one of the two. Your own classes may include building, sealed or tree."
            raise OpenCityError("--preset", "classes were given too", remedy)
        if preset:
            if "-".join(preset.lower().replace("_", " ").split()) != LAND_COVER:
                raise OpenCityError("--preset", f"{preset!r} is unknown", f"Choose {LAND_COVER}.")
            return Legend(
                [MapClass(name, [name]) for name in packaged("land_cover")["classes"]], ENGLISH, True
            )
        legend = Legend([_parsed(text) for text in prompt_list(texts)], choose_language(language))
        legend._check()
        return legend

    @property
    def names(self) -> list[str]:
        return [it.name for it in self.classes]

    @property
    def members(self) -> list[str]:
        """The things of all classes, class by class."""
        return [member for it in self.classes for member in it.members]

    @property
    def title(self) -> str:
        return "Land cover" if self.is_preset else f"Classes: {', '.join(self.names)}"

    def colours(self, natural: Sequence[str | None]) -> list[str]:
        """Return a colour for each class, from the `natural` one of its kind where it has one.

        The user's choice comes first, and then a colour that its first thing names, as “red roof” does.
        """
        chosen = [it.colour for it in self.classes]
        for number, (own, colour) in enumerate(zip(self.classes, natural, strict=True)):
            named = next((NAMED[word] for word in own.members[0].lower().split() if word in NAMED), None)
            shades = [_shade(wanted, *step) for step in _SHADES] if (wanted := named or colour) else []
            others = [class_colour(index) for index in range(MOST_CLASSES)]
            taken = list(filter(None, chosen))
            chosen[number] = own.colour or max(shades + others, key=lambda it: _clearance(it, taken))
        return list(map(str, chosen))

    def _check(self) -> None:
        if not 2 <= len(self.classes) <= MOST_CLASSES:
            remedy = f"Give 2 to {MOST_CLASSES} different phrases, or choose --preset {LAND_COVER}."
            raise OpenCityError("--classes", f"{len(self.classes)} were given", remedy)
        if len(self.members) > MOST_PROMPTS:
            raise OpenCityError(
                "--classes", f"they name {len(self.members)} things", f"Name at most {MOST_PROMPTS}."
            )
        Phrases.of(self.members, self.language)
        for first, second in itertools.combinations(self.classes, 2):
            check_different("--classes", [first.name], [second.name], self.language)
            check_different("--classes", first.members, second.members, self.language)


def _parsed(text: str) -> MapClass:
    colour = _COLOUR.search(text)
    name, colon, things = _COLOUR.sub("", text).replace("：", ":").partition(":")
    members = [it.strip() for it in re.split("[;,；，、]", things) if it.strip()] if colon else [name.strip()]
    if not (name.strip() and members):
        remedy = "Write a phrase, or a name and its things, such as “green: tree; grass”."
        raise OpenCityError("--classes", f"{text!r} lacks its name or its things", remedy)
    return MapClass(name.strip(), list(dict.fromkeys(members)), colour[1].lower() if colour else None)


def _shade(colour: str, lighter: float, turn: float) -> str:
    hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(colour[1:])))
    parts = colorsys.hls_to_rgb((hue + turn) % 1, min(max(lightness + lighter, 0.1), 0.96), saturation)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def _clearance(colour: str, taken: Sequence[str]) -> float:
    """Return how far `colour` lies from the nearest that is taken, up to the distance that is enough."""
    own = bytes.fromhex(colour[1:])
    return min([_LEAST_DISTANCE, *(math.dist(own, bytes.fromhex(other[1:])) for other in taken)])
