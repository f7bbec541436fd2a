"""What the algorithms that print a sheet share: their parameters, and the guarded writing of its files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from qgis import utils
from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProcessingException,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..opencity_plugin.layer_files import symbol_pictures
from ..opencity_plugin.loaded import closed_layers
from ..opencity_plugin.presentation import html_link
from ..opencity_plugin.shared.io.guard import guard
from ..opencity_plugin.shared.io.outputs import check_output
from ..opencity_plugin.sheet.contents import PAPERS
from ..opencity_plugin.sheet.export import SUFFIXES, export, sheet_files
from ..opencity_plugin.translation import tr
from .base import Algorithm
from .job import Job
from .run_files import inputs_of

MESSAGE_SECONDS = 30
USUAL_OPACITY = 75
"""A result has this many percent over a backdrop."""


def add_backdrop(algorithm: Algorithm) -> None:
    algorithm.add(
        QgsProcessingParameterMapLayer("BACKDROP", tr("Backdrop"), optional=True),
        tr("An orthophoto or a base map. It shows through the result."),
    )


def add_wording(algorithm: Algorithm, title_hint: str, advanced: bool = False) -> None:
    """Add the title, and the credit and the paper, which may be advanced."""
    algorithm.add(QgsProcessingParameterString("TITLE", tr("Title"), optional=True), title_hint)
    algorithm.add(
        QgsProcessingParameterString("CREDIT", tr("Data credit"), optional=True),
        tr("Whose mesh and parcels these are. Attributions in the layers' metadata are added to it."),
        advanced,
    )
    papers = {name: name for name in PAPERS}
    algorithm.add_choice("PAPER", tr("Paper"), papers, "A4", tr("The size of the sheet."), advanced)


def add_resolution(algorithm: Algorithm) -> None:
    whole = Qgis.ProcessingNumberParameterType.Integer
    algorithm.add(
        QgsProcessingParameterNumber("DPI", tr("Dots per inch"), whole, 200, False, 50, 600),
        tr("The resolution of a PNG, and of the images in a PDF or SVG."),
        advanced=True,
    )


def add_sheet_file(algorithm: Algorithm, name: str, label: str) -> None:
    algorithm.add(
        QgsProcessingParameterFileDestination(name, label, "PDF (*.pdf);;PNG (*.png);;SVG (*.svg)"),
        tr("The ending chooses the format."),
    )


def sheet_path(job: Job, name: str) -> Path:
    """Return the file of the output `name`, if it is of a type that sheets have."""
    output = Path(job.value(name))
    if output.suffix.lower() not in SUFFIXES:
        raise QgsProcessingException(
            tr("{}: this file type is not written. End the name in .pdf, .png or .svg.").format(output)
        )
    return output.absolute()


def write_sheet(job: Job, layout: QgsPrintLayout, output: Path, drawn: Iterable[QgsMapLayer | None]) -> Path:
    """Write the files of `layout`, on the main thread, and return the first. `drawn` are its layers."""
    files = sheet_files(layout, output)
    pictures = (file for layer in drawn if layer is not None for file in symbol_pictures(layer))
    guard(files, [*inputs_of(job), *pictures])
    with closed_layers(files, job.context):
        export(layout, [check_output(file) for file in files], job.value("DPI"), job.feedback)
    job.link(files[0])
    if utils.iface is not None:  # The dialog does not turn to its log after a run on the main thread.
        done = tr("The map is ready: {}").format(html_link(files[0]))
        utils.iface.messageBar().pushMessage(done, Qgis.MessageLevel.Success, MESSAGE_SECONDS)
    return files[0]
