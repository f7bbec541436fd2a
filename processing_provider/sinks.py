"""Feature sinks that spoil no earlier result and no other layer."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from osgeo import gdal
from qgis.core import QgsFeature, QgsFields, QgsProcessingException, QgsProviderRegistry

from ..opencity_plugin.child import check_cancel
from ..opencity_plugin.handover import Handover, add_feature
from ..opencity_plugin.shared.outputs import atomic, check_output
from ..opencity_plugin.translation import tr
from .run_files import destination

if TYPE_CHECKING:
    from .job import Job


def check_sinks(job: Job) -> None:
    """Fail before the long work where a sink's file cannot be written, or holds what must not be lost."""
    sinks = [output.name() for output in job.algorithm.parameterDefinitions() if output.type() == "sink"]
    for path in filter(None, (_sink_file(job, name) for name in sinks)):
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
        return _fill(job, name, job.parameters[name], handover, fields, features, [])
    # GeoPackage takes a field "fid" for its key, which would sort the rows, or refuse them.
    own_key = path.suffix.lower() == ".gpkg" and not _is_key(handover.features, fields.lookupField("fid"))
    memory = f"/vsimem/opencity-{secrets.token_hex(8)}"
    gdal.Mkdir(memory, 0o755)
    try:
        options = ["FID=opencity_fid"] if own_key else []
        _fill(job, name, f"{memory}/{path.name}", handover, fields, features, options)
        with atomic(path) as scratch:
            _copy_out(memory, scratch.parent)
    finally:
        gdal.RmdirRecursive(memory)
    return job.algorithm.parameterAsOutputLayer(job.parameters, name, job.context)


def _copy_out(memory: str, folder: Path) -> None:
    for name in gdal.ReadDirRecursive(memory):
        if name.endswith("/"):
            (folder / name).mkdir()
        else:
            (folder / name).write_bytes(gdal.VSIGetMemFileBuffer_unsafe(f"{memory}/{name}") or b"")


def _fill(
    job: Job,
    name: str,
    target: Any,
    handover: Handover,
    fields: QgsFields,
    features: Iterable[QgsFeature],
    options: list[str],
) -> str:
    source = handover.source
    sink, target = job.algorithm.parameterAsSink(
        {name: target}, name, job.context, fields, source.wkbType(), source.sourceCrs(), layerOptions=options
    )
    if sink is None:
        raise QgsProcessingException(job.algorithm.invalidSinkError(job.parameters, name))
    try:
        for feature in features:
            check_cancel(job.feedback)
            add_feature(sink, feature, Path(target).name)
    finally:
        del sink  # Closes the file.
    return target


def _sink_file(job: Job, name: str) -> Path | None:
    """None for a temporary layer, a database table, a layer in a GeoPackage, or a layer to append to."""
    found = destination(job, name)
    return found.path if found and found.replaces_file else None


def _is_key(features: Sequence[QgsFeature], index: int) -> bool:
    keys = [feature.attribute(index) for feature in features] if index >= 0 else []
    return all(type(key) is int for key in keys) and keys == sorted(set(keys))


def _refusal(path: Path, cause: str) -> QgsProcessingException:
    return QgsProcessingException(tr("{}: {}. Name a new file.").format(path, cause))
