"""What has changed between two flights, or since the register was made."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingOutputNumber

from ...opencity_plugin import settings
from ...opencity_plugin.change_style import changes
from ...opencity_plugin.translation import tr
from ..arguments import question_notes
from ..base import Algorithm
from ..job import Job


class Change(Algorithm):
    step = "ask"
    command = "change"

    def displayName(self) -> str:
        return tr("Find changes")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to see what was built, pulled down or felled between two flights, or what a register of "
            "buildings lacks. Next, check each change on the sheet of images, and print them with “Export a "
            "map”.\n"
            "Name a thing, such as “building”, for polygons that appeared or disappeared. Name none for "
            "changes of land cover. Other light, another season and a shift of a few metres do not count. "
            "Heights count where both clouds have them, and what either did not see is left out.\n"
            "With a register in place of the earlier cloud, the polygons are leads for a visit, not "
            "findings: buildings that it lacks, and registered ones that are gone."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.suggest("BEFORE", None)  # The cloud that was used last is the later one.
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of changes")))
        self.addOutput(QgsProcessingOutputNumber("AREA_M2", tr("Total area in m²")))
        self.addOutput(QgsProcessingOutputNumber("COMPARED_M2", tr("Area compared in m²")))
        self.addOutput(QgsProcessingOutputNumber("LEFT_OUT_M2", tr("Area left out in m²")))

    def execute(self, job: Job) -> dict[str, Any]:
        is_register = job.value("REGISTER") is not None
        if is_register == bool(job.value("BEFORE")):
            raise QgsProcessingException(tr("Choose either an earlier cloud or a register of buildings."))
        before = job.hand_over("REGISTER", [job.value("KEY")]).path if is_register else job.value("BEFORE")
        found = job.scratch("changes.gpkg")
        result = job.run(before=before, output=found)
        settings.write(settings.LAST_CLOUD, job.value("AFTER"))
        title = (tr("Leads for a visit: {}") if is_register else tr("Changes: {}")).format(result["title"])
        name = title if result["count"] else tr("{} (none found)").format(title)
        notes = question_notes(job, result["title"], cloud="AFTER")
        if is_register:
            notes["CAVEAT"] = tr("These are leads for a visit, not findings.")
        style = changes(list(result["counts"]), is_register)
        return {
            "OUTPUT": job.copy_back("OUTPUT", found, name, style, notes),
            "SHEET": result["sheet"],
            **{key.upper(): result[key] for key in ("count", "area_m2", "compared_m2", "left_out_m2")},
        }
