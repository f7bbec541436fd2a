"""From a command's arguments to the files that it will write, and to those that it depends on."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from opencity.command_files import CommandFiles, Kind
from opencity.companions import dataset_files
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.guard import is_linked, touched_by
from opencity.outputs import SOFTWARE, PathLike
from opencity.raster_file import RasterFile

Arguments = Mapping[str, Any]

_SIGNED = (".tif", ".tiff", ".las", ".laz", ".html", ".htm")
_HEADER_BYTES = 1 << 16


def outputs_of(files: CommandFiles, arguments: Arguments) -> list[Path]:
    """Return the outputs that were named, and those that take their names from them."""
    named = {name: Path(arguments[name]).absolute() for name in files.outputs if arguments.get(name)}
    for name, (after, suffix) in files.implied.items():
        if name not in named and after in named and named[after].name:
            named[name] = named[after].with_suffix(suffix)
    return [file for name, path in named.items() for file in _written(files.outputs[name], path)]


def inputs_of(files: CommandFiles, arguments: Arguments, outputs: Sequence[Path]) -> Iterator[Path]:
    """Yield the files and folders that the run and its clouds depend on.

    A source's tiles, textures and sidecars are known only once it is opened. That takes time, so it is done
    only if `outputs` would replace something other than an earlier result.
    """
    at_risk = [output for output in outputs if not _is_free(output)]
    for name, kind in files.inputs.items():
        for path in _paths(arguments.get(name)):
            if kind == "cloud":
                yield from _cloud_inputs(path, arguments if name == "cloud" else {}, at_risk)
            elif kind in ("file", "model"):
                yield from filter(os.path.lexists, [path])
            elif not (kind == "source" and _resumes_inside(path, files, outputs)):
                yield from dataset_files(path)
    if {"cloud", "model"} & set(files.inputs.values()):
        yield from filter(os.path.lexists, _paths(os.environ.get("OPENCITY_MODEL")))
    if at_risk and arguments.get("source") and "cloud" not in files.inputs:
        yield from _source_inputs(arguments)


def _written(kind: Kind, path: Path) -> list[Path]:
    if kind == "cloud":
        from opencity.cloud.reader import cloud_folder

        return [cloud_folder(path)]
    if kind == "model":
        from opencity.features.models import FILES

        return [path / name for name in FILES]
    return [path]


def _paths(value: Any) -> list[Path]:
    values = [value] if isinstance(value, str | os.PathLike | RasterFile) else value or ()
    return [_on_disk(each) for each in values if each]


def _on_disk(name: PathLike | RasterFile) -> Path:
    """A name may also hold a layer, a CRS or a member of a zip."""
    plain = Path(str(name) if isinstance(name, RasterFile) else name)
    return plain.absolute() if os.path.lexists(plain) else RasterFile.of(name).on_disk


def _whole_name(raster: PathLike | RasterFile | None) -> str | None:
    return str(RasterFile.of(raster)) if raster else None


def _is_free(output: Path) -> bool:
    """Whether `output` is a folder, is new, or is a result that OpenCity has signed."""
    existing = [file for file in touched_by(output) if os.path.isfile(file)]  # noqa: PTH113
    if existing and output.suffix.lower() in _SIGNED and not any(map(is_linked, existing)):
        with suppress(OSError), output.open("rb") as file:
            return SOFTWARE.encode() in file.read(_HEADER_BYTES)
    return not existing


def _resumes_inside(source: Path, files: CommandFiles, outputs: Sequence[Path]) -> bool:
    """A cloud that lies in its source's folder already may be built on."""
    from opencity.cloud.manifest import MANIFEST

    return "cloud" in files.outputs.values() and any(
        os.path.lexists(cloud / MANIFEST) and source.resolve() in cloud.resolve().parents for cloud in outputs
    )


def _cloud_inputs(path: Path, moved: Arguments, at_risk: Sequence[Path]) -> Iterator[Path]:
    from opencity.cloud.manifest import read_manifest
    from opencity.cloud.reader import cloud_folder

    folder = cloud_folder(path)
    manifest = read_manifest(folder)
    yield folder
    if manifest.model.revision is None:
        yield Path(manifest.model.name)
    origin = manifest.source
    for named in _paths([origin.path, origin.options.surface]):
        yield from dataset_files(named)
    source = moved.get("source") or origin.path
    if at_risk:
        from opencity.sources.opening import open_source

        surface = moved.get("surface") or origin.options.surface
        options = replace(origin.options, surface=_whole_name(surface), skip_missing=True)
        try:
            yield from open_source(source, options, origin.resolution).files
        except OpenCityError:
            if os.path.lexists(on_disk := _on_disk(source)):
                # It cannot be opened at present, so any file near it may be its own.
                folder = on_disk.resolve().parent
                yield from (file for file in at_risk if folder in file.resolve().parents)


def _source_inputs(arguments: Arguments) -> Sequence[Path]:
    from opencity.sources.model import SourceOptions
    from opencity.sources.opening import open_source

    given = {
        field.name: arguments[field.name] for field in fields(SourceOptions) if arguments.get(field.name)
    }
    options = replace(SourceOptions(**given), surface=_whole_name(given.get("surface")), skip_missing=True)
    return open_source(arguments["source"], options, defaults("fast")["resolution"]).files
