"""What happens on entry to the library: each argument is checked against the table, and converted once."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

from opencity.errors import OpenCityError
from opencity.io.addresses import named_addresses
from opencity.io.drafts import draft_tags, watching
from opencity.io.names import VectorFile
from opencity.io.proj_data import own_proj_data
from opencity.options import Option
from opencity.options.checks import SOURCE_NAMES, checked, kind_for
from opencity.options.table import COMMANDS
from opencity.reporting import PROGRESS_BAR, Reporter, TerminalReporter

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Arguments = dict[str, Any]

LAYER_KINDS = "layer", "polygons"

_is_entered = ContextVar("is_entered", default=False)


def public(
    command: str, run: Callable[[Callable[..., Any], Arguments], Any] | None = None
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Return a decorator for a function whose arguments are options of `command`.

    None stands for an option's default. The options' help is added to the docstring. If `run` is given, it
    gets the function and the converted arguments, and makes the call.
    """
    options = COMMANDS[command].options

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function)
        names = keywords(function)

        @functools.wraps(function)
        def entered(*positional: Parameters.args, **named: Parameters.kwargs) -> Result:
            signature.bind(*positional, **named)
            arguments = dict(zip(signature.parameters, positional, strict=False)) | named
            for name in arguments.keys() - names:
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
            if "reporter" in names and arguments.get("reporter") in (None, PROGRESS_BAR):
                arguments["reporter"] = TerminalReporter()
            with own_proj_data():
                plain = _converted(options, arguments)
                return _watched(functools.partial(run or _call, function), plain)

        entered.__doc__ = _with_arguments(function, [options[name] for name in names if name in options])
        return entered

    return decorate


def _call(function: Callable[..., Any], arguments: Arguments) -> Any:
    return function(**arguments)


def _watched(call: Callable[[Arguments], Any], arguments: Arguments) -> Any:
    """Mark what comes from a draft. If a build replaces a cloud's chunks under the call, start it again."""
    if _is_entered.get():
        return _marked(call, arguments)
    reporter: Reporter = arguments.get("reporter") or getattr(arguments.get("self"), "_reporter", Reporter())
    token = _is_entered.set(True)
    try:
        with watching(reporter) as watch:
            try:
                return _marked(call, arguments)
            except OpenCityError as error:
                from opencity.cloud.reader import is_replaced

                if not is_replaced(error.subject):
                    raise
            reporter.info("A build has changed the cloud since it was opened, so this starts again.")
            watch.drafts.clear()
            return _marked(call, {name: _reopened(value) for name, value in arguments.items()})
    finally:
        _is_entered.reset(token)


def _marked(call: Callable[[Arguments], Any], arguments: Arguments) -> Any:
    """A table in memory has the mark among its `attrs`."""
    for cloud in filter(_is_cloud, arguments.values()):
        cloud.note_draft()
    result = call(arguments)
    if hasattr(result, "attrs"):
        result.attrs.update(draft_tags())
    return result


def _is_cloud(value: Any) -> bool:
    """Commands that read no cloud would start more slowly if its class were imported here."""
    return hasattr(type(value), "note_draft")


def _reopened(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(map(_is_cloud, value)):
        return list(map(_reopened, value))
    return type(value).open(value.path) if _is_cloud(value) else value


def keywords(function: Callable[..., Any]) -> list[str]:
    """Return the names of a function's parameters, with those that `**options: Unpack[…]` declares."""
    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        is_unpacked = parameter.kind is parameter.VAR_KEYWORD
        names += parameter.annotation.__args__[0].__annotations__ if is_unpacked else [name]
    return names


def _converted(options: Mapping[str, Option], arguments: Arguments) -> Arguments:
    plain = dict(arguments)
    for name in arguments.keys() & options.keys():
        if plain[name] is not None:
            plain[name] = checked(options[name], plain[name])
        elif options[name].default is not None or options[name].many:
            plain[name] = options[name].default if options[name].default is not None else []
    sources = [name for name in SOURCE_NAMES if name in plain and name in options]
    plain.update(zip(sources, named_addresses([plain[name] for name in sources]), strict=True))
    given = [name for name in options if plain.get(name) is not None and _is_named(plain[name])]
    layers = [name for name in given if kind_for(options[name], plain[name]) in LAYER_KINDS]
    for name in (*layers, *(name for name in given if options[name].kind == "table")):
        file = VectorFile.of(plain[name])
        file = replace(file, encoding=file.encoding or plain.get("encoding"))
        if name in ("vector", "before") or layers == [name]:
            file = replace(file, crs=file.crs or plain.get("layer_crs"))
        elif name in layers:
            file = replace(file, default_crs=file.default_crs or plain.get("layer_crs"))
        plain[name] = file
    return plain


def _is_named(value: Any) -> bool:
    return not (isinstance(value, str) and not value)


def _with_arguments(function: Callable[..., Any], options: list[Option]) -> str:
    text, heading, example = inspect.cleandoc(function.__doc__ or "").partition("Example:")
    entries = (
        textwrap.fill(
            f"{option.name}: {option.description}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for option in options
    )
    return "\n".join([text.rstrip(), "", "Args:", *entries, "", heading + example])
