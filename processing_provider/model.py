"""The ready model, from a mesh and parcels to the joined layer and its map."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsProcessingModelAlgorithm

from ..opencity_plugin import settings
from ..opencity_plugin.translation import tr
from .base import group_titles

FILE = Path(__file__).with_name("meshtomap.model3")
OPTIONAL_OUTPUTS = ("finds", "answers")


class MeshToMap(QgsProcessingModelAlgorithm):
    """A model's id is its title. This one's is short, like the other algorithms'."""

    def __init__(self) -> None:
        super().__init__()
        self.fromFile(str(FILE))
        self.setGroup(group_titles()["prepare"])
        for parameter in self.parameterDefinitions():
            parameter.setDescription(tr(parameter.description()))
            parameter.setHelp(tr(parameter.help()))
        self.parameterDefinition("cloud").setGuiDefaultValueOverride(str(settings.documents_folder()))

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        """QGIS passes no default of an output on to its step, so those that a script leaves out are set."""
        temporary = {name: "TEMPORARY_OUTPUT" for name in OPTIONAL_OUTPUTS if not parameters.get(name)}
        return super().processAlgorithm({**parameters, **temporary}, context, feedback)

    def displayName(self) -> str:
        return tr("From mesh to map")

    def shortHelpString(self) -> str:
        return tr(
            "Use it for the whole job in one run, from a mesh or an orthophoto to a printed map. Next, run "
            "it again with the same cloud and another phrase: the slow step is then skipped.\n"
            "It builds a cloud, finds a thing, answers for each of your parcels whether it is there, and "
            "prints both over an image of the place. For a quality that comes in degrees, such as "
            "greenery, use the score and the joined layer, which it makes too.\n"
            "To change the steps, open processing_provider/meshtomap.model3, from the plugin's folder, in "
            "the Model Designer."
        )

    def name(self) -> str:
        return FILE.stem

    def groupId(self) -> str:
        return "prepare"

    def createInstance(self) -> MeshToMap:
        return MeshToMap()
