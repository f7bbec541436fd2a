"""The `opencity` command: each module of `opencity.commands` declares the options of one API function."""

import argparse
import dataclasses
import os
import pkgutil
import re
import signal
import sys
import textwrap
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import opencity
from opencity import commands
from opencity.command_files import COMMANDS, CommandFiles
from opencity.errors import OpenCityError
from opencity.reporting import JsonReporter, Reporter, TerminalReporter

_DEBUG_HELP = "show the traceback of an error"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="opencity", description="Ask a city's 3D mesh anything.")
    parser.add_argument("--json", action="store_true", help="report progress and the result as JSON lines")
    parser.add_argument("--debug", action="store_true", help=_DEBUG_HELP)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{found.name}")
        # Options left out are not passed on, so the function's defaults are the only ones.
        command = subparsers.add_parser(
            found.name.replace("_", "-"),
            help=module.__doc__,
            description=module.__doc__,
            argument_default=argparse.SUPPRESS,
            conflict_handler="resolve",
        )
        module.add_arguments(command)
        _add_reading_arguments(command, COMMANDS[found.name])
        command.add_argument("--debug", action="store_true", help=_DEBUG_HELP)
        command.set_defaults(function=found.name)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 0, 1 after an error, 2 for bad usage and 130 after Cancel."""
    options = vars(make_parser().parse_args(_attach_negative_lists(sys.argv[1:] if argv is None else argv)))
    reporter = _json_reporter() if options.pop("json") else TerminalReporter()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    debug = options.pop("debug")
    try:
        result = getattr(opencity, options.pop("function"))(**options, reporter=reporter)
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            traceback.print_exc()
        _show_error(reporter, error)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    _show_result(reporter, dataclasses.asdict(result))
    return 0


def _describe(error: BaseException) -> str:
    if isinstance(error, OpenCityError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Cancelled."
    if isinstance(error, MemoryError):
        return "The memory ran out. Close other programs, or try a smaller area."
    place = traceback.extract_tb(error.__traceback__)[-1]
    detail = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
    return (
        f"This is a bug in OpenCity ({detail}, at {Path(place.filename).name}:{place.lineno}). "
        "Please report it, with the traceback that --debug shows."
    )


def _add_reading_arguments(parser: argparse.ArgumentParser, files: CommandFiles) -> None:
    if files.reads_text:
        meaning = "of text and file names that are not UTF-8, such as cp1252"
        parser.add_argument("--encoding", metavar="NAME", help=meaning)
    if files.reads_layers:
        meaning = "the CRS of the main or only layer, and of any other layer that states none"
        parser.add_argument("--layer-crs", metavar="CRS", help=meaning)


def _attach_negative_lists(argv: Sequence[str]) -> list[str]:
    """Make `--origin -5,3,0` into `--origin=-5,3,0`, which argparse would else take for two options."""
    words: list[str] = []
    for word in argv:
        if words and re.fullmatch(r"--[\w-]+", words[-1]) and re.match(r"-[\d.]+,", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _json_reporter() -> JsonReporter:
    """Keep standard output for events alone: whatever a library prints goes to standard error."""
    events = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    return JsonReporter(events)


def _show_error(reporter: Reporter, error: BaseException) -> None:
    """A bug's event carries its traceback, since a dialog in QGIS has no --debug."""
    if not isinstance(reporter, JsonReporter):
        reporter.info(f"Error: {_describe(error)}")
    elif isinstance(error, OpenCityError | KeyboardInterrupt | MemoryError):
        reporter.emit("error", text=_describe(error))
    else:
        reporter.emit("error", text=_describe(error), frames=traceback.format_tb(error.__traceback__))


def _show_result(reporter: Reporter, result: dict[str, Any]) -> None:
    if isinstance(reporter, JsonReporter):
        reporter.emit("result", **result)
        return
    lines = [
        f"{name.replace('_', ' ')}: {value}\n"
        for name, value in result.items()
        if value not in (None, (), [])
    ]
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print("".join(lines).encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
