"""One thin function for each command. The decorator here guards and checks its outputs before it runs."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from opencity.api.entry import LAYER_KINDS, Arguments, Parameters, Result, public
from opencity.io.addresses import is_url
from opencity.io.companions import dataset_files
from opencity.io.guard import guard
from opencity.io.names import on_disk, whole_name
from opencity.io.outputs import check_output, is_free, together
from opencity.options import Option, packaged
from opencity.options.checks import kind_for
from opencity.options.table import COMMANDS
from opencity.options.table.building import MOVED_SOURCE
from opencity.options.table.layers import NEW_RASTER
from opencity.sources.model import SourceOptions

_FILE_KINDS = "model", "photo", "trained model", "question", "vocabulary"
_DATASET_KINDS = "source", "heights", "raster", "table", "cloud or layer", *LAYER_KINDS


def command(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make `function` the command of its name. Its outputs reach it as checked, absolute paths."""
    return public(function.__name__, _guarded)(function)


def _guarded(function: Callable[..., Any], arguments: Arguments) -> Any:
    options = COMMANDS[function.__name__].options
    named = _named_outputs(options, arguments)
    outputs = [file for name, path in named.items() for file in _written(options[name], path)]
    guard(outputs, _inputs(options, arguments, outputs))
    for name, path in named.items():
        _check(options[name], path, may_be_raster=function.__name__ == "predict")
    with together(outputs if len(outputs) > 1 else ()):
        return function(**arguments | named)


def _named_outputs(options: Mapping[str, Option], arguments: Arguments) -> dict[str, Path]:
    """Return the outputs that were named, and those that take their names from them."""
    named = {
        name: Path(arguments[name]).absolute()
        for name in options
        if options[name].is_output and _is_named(options[name], arguments.get(name))
    }
    for name, option in options.items():
        if option.beside and name not in named and named.get(option.beside[0], Path()).name:
            named[name] = named[option.beside[0]].with_suffix(option.beside[1])
    return named


def _is_named(option: Option, value: Any) -> bool:
    """An empty name stands for the working folder where the output is required, and else for no output."""
    return value is not None if option.required else bool(value)


def _written(option: Option, path: Path) -> list[Path]:
    if option.kind == "new cloud":
        from opencity.cloud.reader import cloud_folder

        return [cloud_folder(path)]
    if option.kind == "new model":
        from opencity.encoders.models import FILES

        return [path / name for name in FILES]
    return [path]


def _check(option: Option, path: Path, may_be_raster: bool) -> None:
    """`predict` takes a GeoTIFF in place of its layer."""
    if option.kind in ("new layer", "new outlines") and not (
        may_be_raster and path.suffix.lower() in NEW_RASTER.suffixes
    ):
        from opencity.io.columns import check_layer_output

        check_layer_output(path, option.suffixes)
    elif option.kind not in ("new cloud", "new folder", "new model"):
        check_output(path, option.suffixes)


def _inputs(options: Mapping[str, Option], arguments: Arguments, outputs: Sequence[Path]) -> Iterator[Path]:
    """Yield the files and folders that the run and its clouds depend on."""
    for name, option in options.items():
        for value in filter(None, (arguments.get(name) or ()) if option.many else [arguments.get(name)]):
            if is_url(value):
                continue
            if kind_for(option, value) == "cloud":
                from opencity.cloud.reader import cloud_dependencies

                moved = {it.name: arguments[it.name] for it in MOVED_SOURCE if arguments.get(it.name)}
                yield from cloud_dependencies(value, outputs, moved if name == "cloud" else None)
            elif option.kind in _FILE_KINDS:
                yield from filter(
                    os.path.lexists, [on_disk(value)] if isinstance(value, str | os.PathLike) else []
                )
            elif getattr(value, "frame", None) is not None:
                continue  # A GeoDataFrame has no file.
            elif hasattr(value, "depends_on"):
                yield from value.depends_on(outputs)
            elif option.kind in _DATASET_KINDS and not _resumes_inside(on_disk(value), option, outputs):
                yield from dataset_files(on_disk(value))
    if (model := os.environ.get("OPENCITY_MODEL")) and any(
        it.kind in ("cloud", "model") for it in options.values()
    ):
        yield from filter(os.path.lexists, [on_disk(model)])
    if "source" in options and options["source"].required and not all(map(is_free, outputs)):
        if is_url(arguments["source"]):
            return
        from opencity.sources.opening import read_source

        given = source_options(**arguments | {"skip_missing": True})
        yield from read_source(arguments["source"], given, packaged("fast")["resolution"]).files


def _resumes_inside(source: Path, option: Option, outputs: Sequence[Path]) -> bool:
    """Return whether a cloud lies in its source's folder already, where it may be built on."""
    return option.kind in ("source", "heights") and any(
        source.resolve() in cloud.resolve().parents and os.path.lexists(cloud / "cloud.json")
        for cloud in outputs
    )


def source_options(**arguments: Any) -> SourceOptions:
    """Return those of a command's arguments that describe its source, and the area of it to read."""
    given = {
        field.name: arguments[field.name] for field in fields(SourceOptions) if arguments.get(field.name)
    }
    for name in given.keys() & {"surface", "ground"}:
        given[name] = whole_name(given[name])
    if arguments.get("extent") is not None or arguments.get("area") is not None:
        from opencity.building.areas import asked

        given["near"] = asked(*map(arguments.get, ("extent", "extent_crs", "area")))
    return SourceOptions(**given)
