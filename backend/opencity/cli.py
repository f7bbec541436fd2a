"""The `opencity` command, whose arguments are made from the table of options."""

import argparse
import dataclasses
import io
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from typing import Any

import opencity
from opencity.errors import OpenCityError
from opencity.io.drafts import watching
from opencity.options import Option
from opencity.options.checks import NUMBER_LISTS, checked
from opencity.options.table import COMMANDS
from opencity.reporting import JsonReporter, Reporter, TerminalReporter, own_standard_output

_DEBUG_HELP = "Show the traceback of an error."
_WHOLE_CITY = "score", "similar", "classify", "coverage", "find", "ask", "change"
_TYPES = {"integer": int, "band": int, "number": float}
_VALUE_NAMES = {
    "integer": "N",
    "band": "N",
    "loose choice": "NAME",
    "choice": "NAME",
    "encoding": "NAME",
    "model": "NAME",
    "code": "VALUE",
    "layer": "VECTOR",
    "polygons": "VECTOR",
    "new layer": "VECTOR",
    "heights": "DSM",
    "trained model": "FILE.npz",
    "question": "FILE.json",
    "vocabulary": "FILE.txt",
    "new model": "FOLDER",
}


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands, with the options of the table."""
    parser = argparse.ArgumentParser(prog="opencity", description="Ask a city's 3D mesh anything.")
    parser.add_argument("--json", action="store_true", help="Report progress and the result as JSON lines.")
    parser.add_argument("--debug", action="store_true", help=_DEBUG_HELP)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        # Options that are left out are not passed on, so the function's defaults are the only ones.
        own = subparsers.add_parser(
            name.replace("_", "-"),
            help=command.summary.replace("%", "%%"),
            description=command.summary,
            argument_default=argparse.SUPPRESS,
        )
        advanced = own.add_argument_group("advanced options")
        for option in command.options.values():
            _add_option(advanced if option.advanced or option.parameter is None else own, option)
        advanced.add_argument("--debug", action="store_true", help=_DEBUG_HELP)
        own.set_defaults(function=name)
    return parser


def value_name(option: Option) -> str:
    """Return what the help and the reference call an option's value."""
    if option.kind in NUMBER_LISTS:
        return NUMBER_LISTS[option.kind][1]
    if option.flags == ():
        return option.name.upper()
    if option.suffixes:
        return f"FILE{option.suffixes[0]}"
    return _VALUE_NAMES.get(option.kind, option.kind.split()[-1].upper())


def _add_option(parser: Any, option: Option) -> None:
    settings: dict[str, Any] = {"help": option.description.replace("%", "%%")}
    if option.kind == "flag":
        settings["action"] = "store_true"
    else:
        settings |= {"metavar": value_name(option), "type": _TYPES.get(option.kind)}
    if option.kind in NUMBER_LISTS:
        settings["type"] = partial(_numbers, option)
    if option.kind == "choice":
        settings |= {"choices": option.choices, "type": type(next(iter(option.choices or ())))}
    if option.many:
        settings |= {"action": "append"} if option.kind == "position" else {"action": "extend", "nargs": "+"}
    if option.flags == ():
        parser.add_argument(option.name, **settings, nargs=None if option.required else "?")
    else:
        parser.add_argument(
            *option.flags or [option.flag], **settings, dest=option.name, required=option.required
        )


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 0, 1 after an error, 2 for bad usage and 130 after Cancel."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a pipe or a file a legacy code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = vars(make_parser().parse_args(_attach_negative_lists(sys.argv[1:] if argv is None else argv)))
    reporter = JsonReporter(own_standard_output()) if options.pop("json") else TerminalReporter(reword=str)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    debug = options.pop("debug")
    if options["function"] in _WHOLE_CITY:
        from opencity.resources import keep_freed_memory

        keep_freed_memory()
    try:
        with watching(reporter) as watch:
            result = getattr(opencity, options.pop("function"))(**options, reporter=reporter)
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            traceback.print_exc()
        reporter.fail(error)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    _show_result(reporter, dataclasses.asdict(result) | ({"draft": True} if watch.drafts else {}))
    return 0


def _numbers(option: Option, text: str) -> object:
    try:
        return checked(option.but(many=False), text)
    except OpenCityError as error:
        raise argparse.ArgumentTypeError(f"{error.cause}. {error.remedy}") from error


def _attach_negative_lists(argv: Sequence[str]) -> list[str]:
    """Make `--origin -5,3,0` into `--origin=-5,3,0`, which argparse would else take for two options."""
    words: list[str] = []
    for word in argv:
        if words and re.fullmatch(r"--[\w-]+", words[-1]) and re.match(r"-[\d.]+,", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _show_result(reporter: Reporter, result: dict[str, Any]) -> None:
    if isinstance(reporter, JsonReporter):
        reporter.emit("result", **result)
        return
    lines = [
        f"{name.replace('_', ' ')}: {value}\n"
        for name, value in result.items()
        if value not in (None, (), [])
    ]
    try:
        print("".join(lines), end="", flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
