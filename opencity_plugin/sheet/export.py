"""A print layout as files, which appear whole or not at all."""

from __future__ import annotations

import os
from pathlib import Path

from qgis.core import Qgis, QgsFeedback, QgsLayoutExporter, QgsPrintLayout, QgsProcessingException

from ..child import check_cancel
from ..shared.io.outputs import atomic_write
from ..shared.io.renaming import rename
from ..translation import tr

END_MARKS = {".pdf": b"%%EOF", ".png": b"IEND\xaeB`\x82", ".svg": b"</svg>"}
SUFFIXES = tuple(END_MARKS)
MOST_PAGES = 1000
SUCCESS = QgsLayoutExporter.ExportResult.Success


def sheet_files(layout: QgsPrintLayout, path: Path) -> list[Path]:
    """Return the files to write. A PDF holds all pages, and other formats one each.

    An atlas is then NAME-1.png, NAME-2.png and so on. Any other sheet is NAME.png, NAME-2.png and so on.
    """
    atlas = layout.atlas()
    if not atlas.enabled():
        further = range(2, layout.pageCollection().pageCount() + 1) if path.suffix.lower() != ".pdf" else ()
        return [path, *(path.with_stem(f"{path.stem}-{page}") for page in further)]
    pages = atlas.updateFeatures()
    if not 0 < pages <= MOST_PAGES:
        raise QgsProcessingException(
            tr(
                "{}: an atlas needs 1 to {} districts, and this layer has {}. Filter it, or choose another."
            ).format(atlas.coverageLayer().name(), MOST_PAGES, pages)
        )
    if path.suffix.lower() == ".pdf":
        return [path]
    return [path.with_stem(f"{path.stem}-{page + 1:0{len(str(pages))}}") for page in range(pages)]


def export(layout: QgsPrintLayout, files: list[Path], dpi: int, feedback: QgsFeedback) -> None:
    """Write the `sheet_files` of `layout`."""
    layout.renderContext().setDpi(dpi)
    with atomic_write(files[0]) as scratch:
        _write(layout, [scratch.with_name(file.name) for file in files], feedback)
        check_cancel(feedback)


def _write(layout: QgsPrintLayout, files: list[Path], feedback: QgsFeedback) -> None:
    atlas = layout.atlas()
    if not atlas.enabled():
        _write_pages(layout, files)
    elif files[0].suffix.lower() == ".pdf":
        status, _ = QgsLayoutExporter.exportToPdf(atlas, str(files[0]), _pdf_settings(), feedback)
        check_cancel(feedback)
        _checked(status == SUCCESS, files[0])
    else:
        atlas.beginRender()
        for page, file in enumerate(files):
            check_cancel(feedback)
            feedback.setProgress(100 * page / len(files))
            atlas.seekTo(page)
            _write_pages(layout, [file])
        atlas.endRender()


def _write_pages(layout: QgsPrintLayout, files: list[Path]) -> None:
    exporter = QgsLayoutExporter(layout)
    first = files[0]
    suffix = first.suffix.lower()
    if suffix == ".pdf":
        _checked(exporter.exportToPdf(str(first), _pdf_settings()) == SUCCESS, first)
    elif suffix == ".png":  # Not exportToImage, which has GDAL complain that it cannot georeference a PNG.
        for page, file in enumerate(files):
            _checked(exporter.renderPageToImage(page).save(str(file)), file)
    else:
        settings = QgsLayoutExporter.SvgExportSettings()
        settings.exportMetadata = False
        settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
        _checked(exporter.exportToSvg(str(first), settings) == SUCCESS, first)
        for page, file in enumerate(files[1:], 2):
            _checked(True, rename(first.with_stem(f"{first.stem}_{page}"), file))


def _pdf_settings() -> QgsLayoutExporter.PdfExportSettings:
    """Text stays text, to search and to read aloud. The project's metadata, with its user name, stays out."""
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
    settings.exportMetadata = False
    return settings


def _checked(written: bool, path: Path) -> None:
    if not (written and _is_whole(path)):
        raise QgsProcessingException(
            tr("{}: QGIS could not draw the map. Free some disk space, or lower the resolution.").format(
                path.name
            )
        )


def _is_whole(path: Path) -> bool:
    """Qt does not report a disk that fills while it writes."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 64, 0))
        return file.read().rstrip().endswith(END_MARKS[path.suffix.lower()])
