"""What a user can choose: the table of options, and the presets, vocabulary and palettes behind it.

The plugin loads this package too. So, apart from `checks`, it keeps to the standard library, relative imports
and Python 3.9.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Option:
    """A keyword of a function, which is also an argument of its command and a parameter of its dialog."""

    name: str
    kind: str
    """It decides how the value is parsed, checked, guarded and shown. docs/architecture.md lists the
    kinds.
    """
    label: str
    help: str
    default: Any = None
    limits: tuple[float, float] | None = None
    choices: Mapping[Any, str] | None = None
    """Each choice has a label. Processing models store a choice's position, so new ones go last."""
    required: bool = False
    many: bool = False
    """The value is a list."""
    flags: tuple[str, ...] | None = None
    """These are the command line's spellings. By default that is `--name`; with none the argument is
    positional.
    """
    suffixes: tuple[str, ...] = ()
    """An output's name must end in one of these."""
    beside: tuple[str, str] | None = None
    """An output that is not named is written beside this other output, with this suffix."""
    advanced: bool = False
    parameter: str | None = ""
    """The dialog's name for it. By default that is `NAME`; None means that QGIS knows the value itself."""
    parent: str | None = None
    """A field or band belongs to the layer in this parameter."""
    in_dialog: str | None = None
    """The dialog may differ: the parameter is `required`, `optional`, `skipped` at first, or `only` there."""

    def but(self, **changes: Any) -> Option:
        """Return a copy with `changes`."""
        return replace(self, **changes)

    @property
    def flag(self) -> str:
        """Messages name the option like this."""
        return "--" + self.name.replace("_", "-") if not self.flags else self.flags[-1]

    @property
    def dialog_name(self) -> str | None:
        return self.name.upper() if self.parameter == "" else self.parameter

    @property
    def is_output(self) -> bool:
        return self.kind.startswith("new ")

    @property
    def description(self) -> str:
        """The help goes on with the choices, the limits and the default."""
        sentences = [self.help]
        if self.choices:
            sentences.append(f"Choices: {', '.join(map(str, self.choices))}.")
        if self.limits:
            sentences.append("From {:,} to {:,}.".format(*self.limits))
        if self.default is not None:
            sentences.append(f"Default: {self.default}.")
        return " ".join(sentences)


@dataclass(frozen=True)
class Command:
    """A command, with its Python function and its Processing algorithm."""

    summary: str
    listed: tuple[Option, ...]
    """These are the options and the dialog's extra parameters, in the dialog's order."""

    @property
    def options(self) -> dict[str, Option]:
        return {option.name: option for option in self.listed if option.in_dialog != "only"}

    @property
    def parameters(self) -> dict[str, Option]:
        return {option.dialog_name: option for option in self.listed if option.dialog_name}


def packaged(topic: str) -> dict[str, Any]:
    """Return the contents of `data/<topic>.json`."""
    return json.loads(Path(__file__).with_name("data").joinpath(f"{topic}.json").read_text(encoding="utf-8"))
