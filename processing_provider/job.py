"""One run of an algorithm: its values, the backend, and its layers going out and coming back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingUtils,
)

from ..opencity_plugin.handover import Answer, Handover, hand_over
from ..opencity_plugin.install.folder import find_backend
from ..opencity_plugin.loaded import closed_layers
from ..opencity_plugin.presentation import Presentation, html_link
from ..opencity_plugin.shared.outputs import scratch_folder, writing
from ..opencity_plugin.styles import Style
from ..opencity_plugin.translation import tr
from .run_files import guard_outputs
from .sinks import check_sinks, fill_sink
from .values import read_value

if TYPE_CHECKING:
    from .base import Algorithm


class Job:
    def __init__(
        self,
        algorithm: Algorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.algorithm, self.parameters = algorithm, parameters
        self.context, self.feedback = context, feedback
        self._values: dict[str, Any] = {}
        self._layer_names: dict[str, str] = {}

    def __enter__(self) -> Job:
        with ExitStack() as stack:
            replaced = [*guard_outputs(self), *self.algorithm.implied_outputs(self)]
            stack.enter_context(closed_layers(replaced, self.context))
            check_sinks(self)
            temporary = Path(QgsProcessingUtils.tempFolder(self.context))
            with writing(temporary):
                self._scratch = stack.enter_context(scratch_folder(temporary))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def value(self, name: str) -> Any:
        """A parameter as the backend takes it (see `values.py`), or None where it was left empty."""
        if name not in self._values:  # Reading a temporary output twice would name two files.
            self._values[name] = read_value(self.algorithm, name, self.parameters, self.context)
        return self._values[name]

    def options(self, *names: str) -> dict[str, Any]:
        """Parameters as the backend's options of the same name: CELL_SIZE becomes `--cell-size`."""
        return {name.lower(): self.value(name) for name in names}

    def lines(self, name: str) -> list[str]:
        """A text parameter's lines, less the blank ones."""
        return [line.strip() for line in (self.value(name) or "").splitlines() if line.strip()]

    def scratch(self, name: str) -> Path:
        """A path that is removed when the run ends."""
        return self._scratch / name

    def backend(
        self, command: str, *arguments: object, secrets: Mapping[str, str] | None = None, **options: object
    ) -> dict[str, Any]:
        """Run `opencity COMMAND` and return its result.

        A list repeats its option, a tuple is joined with commas, True is a flag, None and False are left out.
        """
        return find_backend().call(command, arguments, options, self.feedback, secrets, self._in_dialog_words)

    def _in_dialog_words(self, message: str) -> str:
        """The user knows layers and labels, not scratch files and options."""
        for path, layer in self._layer_names.items():
            message = message.replace(path, layer)

        def label(option: re.Match[str]) -> str:
            parameter = self.algorithm.parameterDefinition(option[1].upper().replace("-", "_"))
            return f"“{parameter.description()}”" if parameter else option[0]

        return re.sub(r"(?<![\w/\\-])--([a-z]+(?:-[a-z]+)*)", label, message)

    def hand_over(self, name: str, fields: Sequence[str | None] = ()) -> Handover:
        """Write the feature source `name` to a file for the backend: geometry and `fields`, in row order."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.parameters, name))
        stem = re.sub(r"(?i)[^\w-]+|^(?=gpkg|sqlite|$)", "_", source.sourceName())[:40]  # Reports quote it.
        path = self.scratch(name.lower()) / f"{stem}.gpkg"
        path.parent.mkdir(exist_ok=True)
        self._layer_names[str(path)] = source.sourceName()
        self.feedback.setProgressText(tr("Reading {}").format(source.sourceName()))
        return hand_over(source, list(filter(None, fields)), path, self.feedback)

    def vector_file(self, name: str) -> Path | None:
        """The geometry of an optional feature source, as a file."""
        return self.hand_over(name).path if self.value(name) else None

    def write_back(
        self,
        name: str,
        handover: Handover,
        answered: Path | str,
        title: str,
        style: Style,
        column: str,
        notes: Mapping[str, str] | None = None,
    ) -> str:
        """Fill the sink `name` with the user's rows plus the new columns of `answered`. Style `column`."""
        self.feedback.setProgressText(tr("Filling the new layer"))
        answer = Answer(handover, answered)
        fields = QgsProcessingUtils.combineFields(handover.source.fields(), answer.fields)
        destination = fill_sink(self, name, handover, fields, answer.features())
        from_end = answer.fields.names().index(column) - answer.fields.count()
        self.algorithm.presentations.append(Presentation(destination, title, style, from_end, notes or {}))
        return destination

    def show(self, path: Path | str, title: str, style: Style | None = None) -> str:
        """Name a file that the backend wrote. It is styled by the .qml beside it, or by `style`."""
        self.algorithm.presentations.append(Presentation(str(path), title, style))
        return str(path)

    def load(self, name: str, path: Path | str, title: str, style: Style | None = None) -> str:
        """`show` the output `name`, which is no parameter, and have the toolbox add it to the project."""
        details = QgsProcessingContext.LayerDetails(title, self.context.project(), name)
        self.context.addLayerToLoadOnCompletion(str(path), details)
        return self.show(path, title, style)

    def link(self, path: Path) -> None:
        """Put a link to a file that is no layer into the log."""
        self.feedback.pushFormattedMessage(html_link(path), str(path))
