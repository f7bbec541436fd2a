"""A count for each zone, spread over buildings, parcels or a grid."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingOutputNumber

from ...opencity_plugin.styles import counts
from ...opencity_plugin.translation import tr
from ..arguments import known_fields, label_arguments
from ..base import Algorithm
from ..job import Job


class Disaggregate(Algorithm):
    step = "measure"
    command = "disaggregate"

    def displayName(self) -> str:
        return tr("Spread counts over buildings")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to estimate the residents of each building, parcel or grid cell from a count for each "
            "census area. Next, add them up for a flood zone or a catchment, or print them with “Export a "
            "map”.\n"
            "It copies the layer and adds the column estimate. Each zone's count is divided by floor area, "
            "and by how residential the buildings look. With no layer, it finds the buildings itself.\n"
            "Every zone's total is kept. What cannot be placed, as where the cloud ends, is reported in the "
            "log and in the balance. A feature that was not seen gets NULL.\n"
            "These are estimates: rely on sums over many buildings, never on the figure for one."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputNumber("PLACED", tr("Count that was placed")))
        self.addOutput(QgsProcessingOutputNumber("UNPLACED", tr("Count that could not be placed")))

    def execute(self, job: Job) -> dict[str, Any]:
        labels = label_arguments(job)
        if not labels["field"]:
            raise QgsProcessingException(tr("Choose the field with the count, or a table."))
        zones = job.hand_over("ZONES", [*known_fields(job), *_taken_names(job, "ZONES", "placed|reason")])
        targets = None
        if job.value("TARGETS") is not None:
            sizes = job.value("FLOORS"), job.value("HEIGHT")
            targets = job.hand_over("TARGETS", [*sizes, *_taken_names(job, "TARGETS", "estimate")])
        written = job.scratch("estimates.gpkg")
        balance = job.scratch("balance.gpkg") if job.parameters.get("BALANCE") else None
        result = job.run(
            zones=zones.path, targets=targets and targets.path, output=written, balance=balance, **labels
        )
        title = tr("{}: estimate").format(labels["field"])
        caveat = tr("These are estimates. Only the zones' totals were counted, and they were spread by {}.")
        notes = {"CAVEAT": caveat.format(result["weights"])}
        outputs = {"PLACED": result["placed"], "UNPLACED": result["unplaced"]}
        if balance:
            unplaced = tr("{}: not placed").format(labels["field"])
            column = result["balance_columns"][1]
            outputs["BALANCE"] = job.write_back("BALANCE", zones, balance, unplaced, counts, column)
        if targets:
            output = job.write_back("OUTPUT", targets, written, title, counts, result["column"], notes)
        else:
            output = job.copy_back("OUTPUT", written, title, counts, notes)
        return {"OUTPUT": output, **outputs}


def _taken_names(job: Job, layer: str, pattern: str) -> list[str]:
    """Return the fields of a parameter's layer that the backend has to see, to number its own past them."""
    return [name for name in job.value(layer).fields().names() if re.search(pattern, name.lower())]
