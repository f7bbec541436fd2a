"""What happens on entry to every command, whether Python, the command line or QGIS calls it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opencity.command_files import COMMANDS, CommandFiles
from opencity.guard import guard
from opencity.outputs import together
from opencity.proj_data import own_proj_data
from opencity.run_files import inputs_of, outputs_of
from opencity.vector_file import VectorFile


def as_command(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with its outputs guarded, and with the keywords that say how its layers are read."""
    files = COMMANDS[function.__name__]
    own = inspect.signature(function)
    public = _with_reading_keywords(own, files)

    @functools.wraps(function)
    def command(*positional: Any, **keywords: Any) -> Any:
        public.bind(*positional, **keywords)
        arguments = dict(zip(own.parameters, positional, strict=False)) | keywords
        layer_crs = arguments.pop("layer_crs", None)
        encoding = arguments.get("encoding")
        if "encoding" not in own.parameters:
            arguments.pop("encoding", None)
        arguments |= _vector_files(files, arguments, encoding, layer_crs)
        with own_proj_data():
            outputs = outputs_of(files, arguments)
            guard(outputs, inputs_of(files, arguments, outputs))
            with together(outputs if len(outputs) > 1 else ()):
                return function(**arguments)

    command.__signature__ = public  # type: ignore[attr-defined]
    return command


def _with_reading_keywords(signature: inspect.Signature, files: CommandFiles) -> inspect.Signature:
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=str | None)
        for name, taken in (("encoding", files.reads_text), ("layer_crs", files.reads_layers))
        if taken and name not in signature.parameters
    ]
    parameters = [*signature.parameters.values(), *added]
    return signature.replace(parameters=sorted(parameters, key=lambda parameter: parameter.kind))


def _vector_files(
    files: CommandFiles, arguments: dict[str, Any], encoding: str | None, layer_crs: str | None
) -> dict[str, VectorFile]:
    """`layer_crs` overrides the CRS of `vector`, or of the only layer. It is the default of the others."""
    given = [
        name for name, kind in files.inputs.items() if kind in ("layer", "table") and arguments.get(name)
    ]
    layers = [name for name in given if files.inputs[name] == "layer"]
    found = {}
    for name in given:
        file = VectorFile.of(arguments[name])
        file = replace(file, encoding=file.encoding or encoding)
        if name == "vector" or layers == [name]:
            file = replace(file, crs=file.crs or layer_crs)
        elif name in layers:
            file = replace(file, default_crs=file.default_crs or layer_crs)
        found[name] = file
    return found
