"""What all algorithms share. An algorithm's own file holds its help and its special cases."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
)
from qgis.PyQt.QtGui import QIcon

from ..opencity_plugin import settings
from ..opencity_plugin.feedback import Failure
from ..opencity_plugin.files import ICON
from ..opencity_plugin.install.folder import find_backend
from ..opencity_plugin.leftovers import nothing_left
from ..opencity_plugin.presentation import Presentation
from ..opencity_plugin.shared.errors import OpenCityError
from ..opencity_plugin.shared.options import Option
from ..opencity_plugin.shared.options.table import COMMANDS
from ..opencity_plugin.translation import tr
from .job import Job
from .parameters import make_parameter, tooltip


def group_titles() -> dict[str, str]:
    """Return the toolbox's groups, one for each job. They are numbered, because it sorts them by name."""
    return {
        "prepare": tr("1. Prepare"),
        "ask": tr("2. Ask"),
        "measure": tr("3. Measure"),
        "learn": tr("4. Learn"),
        "check": tr("5. Check"),
        "share": tr("6. Share"),
        "paper": tr("7. The paper"),
    }


class Algorithm(QgsProcessingAlgorithm):
    """Its id is the name of its file. `step` is a key of `group_titles`."""

    step = "ask"
    needs_backend = True
    command: str | None = None
    """This key of the table of options gives the algorithm its parameters, and `Job.run` its command."""
    places: tuple[str, ...] = ()
    """These parameters name folders to work in. They are no inputs, so an output may lie inside them."""

    def __init__(self) -> None:
        super().__init__()
        self.choices: dict[str, list[Any]] = {}
        self.presentations: list[Presentation] = []

    def initAlgorithm(self, config: Any = None) -> None:
        for option in COMMANDS[self.command].parameters.values():
            self.add_option(option)

    def execute(self, job: Job) -> dict[str, Any]:
        """Do the work, off the main thread, and return the outputs by name. By default that is one raster."""
        return {"OUTPUT": job.show(job.value("OUTPUT"), job.run()["title"])}

    def suggest(self, name: str, value: object) -> None:
        """Fill in a parameter of the dialog. Scripts and models do not get this value."""
        self.parameterDefinition(name).setGuiDefaultValueOverride(str(value) if value else None)

    def implied_outputs(self, job: Job) -> list[Path]:
        """Return the files that no parameter names, which the run replaces and the project may show."""
        return []

    def add(self, parameter: QgsProcessingParameterDefinition, hint: str, advanced: bool = False) -> None:
        """Add a parameter with its help. Tooltips are HTML."""
        parameter.setHelp(hint)
        if advanced:
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        self.addParameter(parameter)

    def add_option(self, option: Option) -> None:
        """Add the parameter that asks for `option`."""
        self.add(make_parameter(option), tooltip(option), option.advanced)
        if option.choices:
            self.choices[str(option.dialog_name)] = list(option.choices)

    def add_choice(
        self,
        name: str,
        label: str,
        options: Mapping[Any, str],
        default: Any,
        hint: str,
        advanced: bool = False,
        multiple: bool = False,
    ) -> None:
        """Add a list of the labels in `options`.

        `Job.value` gives their keys. With no default it is optional.
        """
        keys = self.choices[name] = list(options)
        if default is not None:
            default = [keys.index(key) for key in default] if multiple else keys.index(default)
        parameter = QgsProcessingParameterEnum(
            name, label, list(options.values()), multiple, default, optional=default is None
        )
        self.add(parameter, hint, advanced)

    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def groupId(self) -> str:
        return self.step

    def group(self) -> str:
        return group_titles()[self.step]

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def createInstance(self) -> Algorithm:
        return type(self)()

    def _numbered(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Scripts may give a choice by its key, such as PRESET=building. QGIS knows only its number."""
        numbered = dict(parameters)
        for name, keys in self.choices.items():
            if isinstance(parameters.get(name), str) and parameters[name] in keys:
                numbered[name] = keys.index(parameters[name])
        return numbered

    def checkParameterValues(self, parameters: dict[str, Any], context: QgsProcessingContext) -> Any:
        with nothing_left(self, parameters, context):
            return super().checkParameterValues(self._numbered(parameters), context)

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        try:
            if self.needs_backend:
                find_backend()  # Points to Set up before any layer is read.
            job = Job(self, self._numbered(parameters), context, feedback)
            with nothing_left(self, parameters, context), job:
                outputs = self.execute(job)
        except (QgsProcessingException, OpenCityError, Failure) as error:  # QGIS would add a traceback.
            raise QgsProcessingException(str(error)) from error
        if job.has_read_draft:
            self.presentations = [presentation.of_draft() for presentation in self.presentations]
        if self.parameterDefinition("CLOUD") is not None:
            settings.write(settings.LAST_CLOUD, job.value("CLOUD") or "")
        return outputs

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict:
        for presentation in self.presentations:
            presentation.apply(context)
        return {}  # Keeps the outputs of `execute`.
