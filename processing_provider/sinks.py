"""Feature sinks that spoil no earlier result and no other layer."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip

from ..opencity_plugin.handover import Handover, add_features, batches
from ..opencity_plugin.shared.errors import OpenCityError
from ..opencity_plugin.shared.io.outputs import atomic_write, check_output, not_written
from ..opencity_plugin.translation import tr
from .run_files import destination

if TYPE_CHECKING:
    from .job import Job


def check_sinks(job: Job) -> None:
    """Fail before the long work where a sink's file cannot be written, or holds what must not be lost."""
    sinks = [output.name() for output in job.algorithm.parameterDefinitions() if output.type() == "sink"]
    for path in filter(None, (_sink_file(job, name) for name in sinks)):
        if not QgsVectorFileWriter.driverForExtension(path.suffix):
            raise OpenCityError(path, tr("this file type is not written"), tr("End the name in .gpkg."))
        check_output(path)
        if not path.exists() or path.suffix.lower() != ".gpkg":
            continue
        if Path(f"{path}-wal").exists():
            raise _refusal(path, tr("it is being edited"))
        held = {layer.name() for layer in QgsProviderRegistry.instance().querySublayers(str(path))}
        if others := sorted(held - {path.stem, "layer_styles"}):
            raise _refusal(path, tr("replacing it would lose its layers {}").format(", ".join(others)))


def fill_sink(
    job: Job, name: str, handover: Handover, fields: QgsFields, features: Iterable[QgsFeature]
) -> str:
    """Return the destination. A file is made in memory first, as GDAL hides a failure of its last write."""
    path = _sink_file(job, name)
    if path is None:
        return _fill_other(job, name, handover, fields, features)
    memory = f"/vsimem/opencity-{secrets.token_hex(8)}"
    gdal.Mkdir(memory, 0o755)
    try:
        writer = _file_writer(job, f"{memory}/{path.name}", handover, fields)
        try:
            if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
                raise not_written(path, writer.errorMessage())
            _add_all(job, writer, features, path)
        finally:
            sip.delete(writer)  # Closes the file, even if a traceback holds on to it.
        with atomic_write(path) as scratch:
            _copy_out(memory, scratch.parent)
    finally:
        gdal.RmdirRecursive(memory)
    output = job.parameters[name]
    if isinstance(output, QgsProcessingOutputLayerDefinition):  # It may ask for the layer to be loaded.
        output = QgsProcessingOutputLayerDefinition(output)
        output.sink = QgsProperty.fromValue(str(path))
        return job.algorithm.parameterAsOutputLayer({name: output}, name, job.context)
    return str(path)


def _file_writer(job: Job, path: str, handover: Handover, fields: QgsFields) -> QgsVectorFileWriter:
    """Processing's own sinks take whatever precedes a colon in a path for the name of a provider."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(Path(path).suffix)
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
    options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
    # GeoPackage takes a field "fid" for its key, which would sort the rows, or refuse them.
    if options.driverName == "GPKG" and not _is_key(handover.features, fields.lookupField("fid")):
        options.layerOptions = ["FID=opencity_fid"]
    source = handover.source
    return QgsVectorFileWriter.create(
        path, fields, source.wkbType(), source.sourceCrs(), job.context.transformContext(), options
    )


def _copy_out(memory: str, folder: Path) -> None:
    for name in gdal.ReadDirRecursive(memory):
        if name.endswith("/"):
            (folder / name).mkdir()
        else:
            (folder / name).write_bytes(gdal.VSIGetMemFileBuffer_unsafe(f"{memory}/{name}") or b"")


def _fill_other(
    job: Job, name: str, handover: Handover, fields: QgsFields, features: Iterable[QgsFeature]
) -> str:
    """Fill a temporary layer, a database table, a table of a GeoPackage, or a layer to append to."""
    source = handover.source
    sink, target = job.algorithm.parameterAsSink(
        job.parameters, name, job.context, fields, source.wkbType(), source.sourceCrs()
    )
    if sink is None:
        raise QgsProcessingException(job.algorithm.invalidSinkError(job.parameters, name))
    try:
        _add_all(job, sink, features, Path(target))
        if not sink.flushBuffer():
            raise not_written(Path(target), sink.lastError())
    finally:
        sip.delete(sink)
    return target


def _add_all(job: Job, sink: QgsFeatureSink, features: Iterable[QgsFeature], path: Path) -> None:
    for batch in batches(features, job.feedback):
        add_features(sink, batch, path.name)


def _sink_file(job: Job, name: str) -> Path | None:
    found = destination(job, name)
    return found.path if found and found.replaces_file else None


def _is_key(features: Sequence[QgsFeature], index: int) -> bool:
    keys = [feature.attribute(index) for feature in features] if index >= 0 else []
    return all(type(key) is int for key in keys) and keys == sorted(set(keys))


def _refusal(path: Path, cause: str) -> QgsProcessingException:
    return QgsProcessingException(tr("{}: {}. Name a new file.").format(path, cause))
