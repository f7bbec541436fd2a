"""One run of an algorithm: its values, the backend, and its layers going out and coming back."""

from __future__ import annotations

import re
import shutil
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

from ..opencity_plugin.handover import Answer, Handover, hand_over, read_back
from ..opencity_plugin.install.folder import find_backend
from ..opencity_plugin.layer_addresses import login_variables
from ..opencity_plugin.loaded import closed_layers
from ..opencity_plugin.presentation import Presentation, html_link
from ..opencity_plugin.shared.errors import FLAG
from ..opencity_plugin.shared.io.outputs import scratch_folder, writing
from ..opencity_plugin.shared.options.palettes import HIGHLIGHT
from ..opencity_plugin.shared.options.table import COMMANDS
from ..opencity_plugin.styles import Style, outline
from ..opencity_plugin.translation import tr
from .arguments import read_option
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
        self.algorithm = algorithm
        self.parameters = parameters
        self.context = context
        self.feedback = feedback
        self.has_read_draft = False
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
        """Return a parameter as the backend takes it (see `values.py`), or None where it was left empty."""
        if name not in self._values:  # Reading a temporary output twice would name two files.
            self._values[name] = read_value(self.algorithm, name, self.parameters, self.context)
        return self._values[name]

    def lines(self, name: str) -> list[str]:
        """Return a text parameter's lines, less the blank ones."""
        return [line.strip() for line in (self.value(name) or "").splitlines() if line.strip()]

    def scratch(self, name: str) -> Path:
        """Return a path that is removed when the run ends."""
        return self._scratch / name

    def run(self, secrets: Mapping[str, str] | None = None, **given: object) -> dict[str, Any]:
        """Run the algorithm's command with the dialog's values, or those `given`, and return its result."""
        command = str(self.algorithm.command)
        return self.call(command, self.values(command, **given), secrets)

    def values(self, command: str, **given: object) -> dict[str, Any]:
        """Return the dialog's value for each of the command's options, or the one that is `given`."""
        values: dict[str, Any] = {}
        for option in COMMANDS[command].options.values():
            values |= {} if option.name in given else read_option(self, option)
        return values | given

    def call(
        self, command: str, values: Mapping[str, object], secrets: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """Run any command of the backend with `values`, by their options' names, and return its result."""
        options = COMMANDS[command].options
        positional = (values[name] for name, option in options.items() if option.flags == ())
        arguments = [value for value in positional if value is not None]
        named = {options[name].flag[2:]: value for name, value in values.items() if options[name].flags != ()}
        words = command.replace("_", "-")
        secrets = {**login_variables(values.values()), **(secrets or {})}
        result = find_backend().call(words, arguments, named, self.feedback, secrets, self._in_dialog_words)
        self.has_read_draft |= bool(result.get("draft"))
        return result

    def call_it(self, path: Path, name: str) -> None:
        """Let the backend's messages say `name` for a file or folder that the user does not know."""
        self._layer_names[str(path)] = name

    def _in_dialog_words(self, message: str) -> str:
        """The user knows layers and labels, not scratch files and options."""
        for path, layer in self._layer_names.items():
            message = message.replace(path, layer)

        def label(option: re.Match[str]) -> str:
            parameter = self.algorithm.parameterDefinition(option[1].upper().replace("-", "_"))
            return f"“{parameter.description()}”" if parameter else option[0]

        return FLAG.sub(label, message)

    def hand_over(self, name: str, fields: Sequence[str | None] = ()) -> Handover:
        """Write the feature source `name` to a file for the backend: geometry and `fields`, in row order."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.parameters, name))
        stem = re.sub(r"(?i)[^\w-]+|^(?=gpkg|sqlite|$)", "_", source.sourceName())[:40]  # Reports quote it.
        path = self.scratch(name.lower()) / f"{stem}.gpkg"
        path.parent.mkdir(exist_ok=True)
        self.call_it(path, source.sourceName())
        self.feedback.setProgressText(tr("Reading {}").format(source.sourceName()))
        return hand_over(source, list(filter(None, fields)), path, self.feedback)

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

    def copy_back(self, name: str, written: Path, title: str, style: Style, notes: Mapping[str, str]) -> str:
        """Fill the sink `name` with the features that the backend wrote."""
        self.feedback.setProgressText(tr("Filling the new layer"))
        with read_back(written) as rows:
            destination = fill_sink(self, name, rows, rows.fields, rows.features)
        self.algorithm.presentations.append(Presentation(destination, title, style, notes=notes))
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

    def load_outline(self, path: str) -> str:
        """Load a copy of a cloud's outline as OUTLINE. On Windows the original would stop the next build."""
        copy = shutil.copyfile(path, QgsProcessingUtils.generateTempFilename("outline.geojson", self.context))
        return self.load(
            "OUTLINE", copy, tr("{}: outline").format(Path(path).parent.stem), outline(HIGHLIGHT, 0.6)
        )

    def link(self, path: Path) -> None:
        """Put a link to a file that is no layer into the log."""
        self.feedback.pushFormattedMessage(html_link(path), str(path))
