"""From an algorithm's parameters to the files that it will write, and to those that it depends on.

The backend guards what it is told of. It sees neither sinks nor the files behind layers that are handed over.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsProviderRegistry,
)

from ..opencity_plugin.layer_files import files_behind, layer_path
from ..opencity_plugin.shared.io.addresses import is_url
from ..opencity_plugin.shared.io.companions import dataset_files
from ..opencity_plugin.shared.io.guard import guard, identities

if TYPE_CHECKING:
    from .job import Job

MANIFEST = "cloud.json"


@dataclass(frozen=True)
class Destination:
    path: Path
    table: str | None = None
    """It says where only this table of the file is written."""
    appends: bool = False

    @property
    def replaces_file(self) -> bool:
        return self.table is None and not self.appends


def destination(job: Job, name: str) -> Destination | None:
    """Return where the output `name` goes, unless it is temporary or in a database server."""
    definition = job.algorithm.parameterDefinition(name)
    value = job.parameters.get(name)
    appends = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(job.context.expressionContext())[0]
    if not isinstance(value, str) or value in ("", "TEMPORARY_OUTPUT") or value.startswith("/vsi"):
        return None
    if definition.type() != "sink":
        return Destination(Path(job.value(name)).absolute())
    if value.startswith("ogr:"):
        uri = QgsDataSourceUri(value.removeprefix("ogr:"))
        return Destination(Path(uri.database() or value[4:]).absolute(), uri.table() or None, appends)
    if re.match(r"\w{2,}:", value):
        return None
    file, _, table = value.partition("|layername=")
    path = Path(file if Path(file).suffix else f"{file}.{definition.defaultFileExtension()}")
    return Destination(path.absolute(), table or None, appends)


def guard_outputs(job: Job) -> list[Path]:
    """Refuse outputs that would spoil an input or each other. Return the files that are to be replaced."""
    found = (destination(job, output.name()) for output in job.algorithm.destinationParameterDefinitions())
    outputs = [output for output in found if output]
    # Any other folder only holds the results, and may hold inputs too.
    clouds = [output.path for output in outputs if output.path.suffix.lower() == ".opencity"]
    folders = [destination(job, name) for name in _names(job, "folderDestination")]
    files = [output for output in outputs if output not in folders]
    guard(clouds, _layer_inputs(job, None))
    guard([output.path for output in files if output.table is None], inputs_of(job))
    for output in files:
        if output.table is not None:
            guard([output.path], inputs_of(job, output))
    return [output.path for output in files if output.replaces_file]


def inputs_of(job: Job, table: Destination | None = None) -> Iterator[Path]:
    """Yield all that the run depends on, less the other tables in the file of `table`."""
    yield from _layer_inputs(job, table)
    more_clouds = job.lines("MORE_CLOUDS") if job.algorithm.parameterDefinition("MORE_CLOUDS") else []
    files = [job.value(name) for name in _names(job, "file") if not _is_place(job, name)]
    for name in filter(_is_local, [*files, *more_clouds]):
        yield _cloud_folder(name)
        with suppress(OSError, ValueError, KeyError, TypeError):  # It is no cloud, or the backend refuses it.
            origin = read_manifest(name)["source"]
            options = origin["options"]
            for source in filter(_is_local, (origin["path"], options["surface"], options.get("ground"))):
                yield from dataset_files(_on_disk(source))


def _is_local(name: str | None) -> bool:
    return bool(name) and not is_url(name)


def _is_place(job: Job, name: str) -> bool:
    """A file that is named in place of such a folder is still guarded."""
    return name in job.algorithm.places and not Path(job.value(name) or "").is_file()


def read_manifest(cloud: str) -> dict[str, Any]:
    """Return what a cloud says about itself."""
    return json.loads((_cloud_folder(cloud) / MANIFEST).read_bytes())


def _cloud_folder(name: str) -> Path:
    path = _on_disk(name)
    return path.parent if path.name.lower() == MANIFEST else path


def _names(job: Job, *kinds: str) -> list[str]:
    return [
        parameter.name() for parameter in job.algorithm.parameterDefinitions() if parameter.type() in kinds
    ]


def _on_disk(name: str) -> Path:
    """A name may also hold a layer, a CRS or a member of a zip."""
    path = Path(name if os.path.lexists(name) else name.partition("|")[0]).absolute()
    return next(filter(os.path.isfile, path.parents), path)


def _layer_inputs(job: Job, table: Destination | None) -> Iterator[Path]:
    for name in _names(job, "source", "vector", "raster", "layer"):
        is_source = job.algorithm.parameterDefinition(name).type() == "source"
        read = job.algorithm.parameterAsVectorLayer if is_source else job.algorithm.parameterAsLayer
        layer = read(job.parameters, name, job.context) if job.parameters.get(name) is not None else None
        if layer is not None and not (table and _is_another_table(layer, table)):
            yield from files_behind(layer, job.context.project())


def _is_another_table(layer: QgsMapLayer, output: Destination) -> bool:
    path = layer_path(layer)
    if path is None or not identities(path) & identities(output.path):
        return False
    registry = QgsProviderRegistry.instance()
    name = registry.decodeUri(layer.providerType(), layer.source()).get("layerName")
    names = [name] if name else [table.name() for table in registry.querySublayers(str(path))]
    return (output.table or "").casefold() not in map(str.casefold, names)
