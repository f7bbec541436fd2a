"""Each command, its function and the library's method have the options of the one table."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import opencity
from opencity import cli
from opencity.api.entry import keywords
from opencity.options.table import COMMANDS

ROOT = Path(__file__).parents[2]


def assert_defaults_are_the_tables(function, options):
    for name, parameter in inspect.signature(function).parameters.items():
        if name in options and parameter.default is not parameter.empty:
            assert (parameter.default or None) == (options[name].default or None), name


def test_the_exported_functions_are_the_commands():
    functions = {name for name in opencity.__all__ if inspect.isfunction(getattr(opencity, name))}
    assert functions == {*COMMANDS, "open_cloud"}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_function_and_the_command_line_have_the_same_options(command):
    options = COMMANDS[command].options
    function = getattr(opencity, command)
    parser = cli.make_parser()._subparsers._group_actions[0].choices[command.replace("_", "-")]
    assert set(keywords(function)) - {"reporter"} == set(options)
    assert {action.dest for action in parser._actions} - {"help", "debug"} == set(options)
    assert_defaults_are_the_tables(function, options)
    assert all(f"    {name}: " in function.__doc__ for name in options)
    assert COMMANDS[command].summary[:30] in parser.format_help()


@pytest.mark.parametrize("command", [name for name in COMMANDS if hasattr(opencity.Cloud, name)])
def test_a_method_of_the_cloud_has_its_commands_options(command):
    options = COMMANDS[command].options
    method = getattr(opencity.Cloud, command)
    outputs = {name for name, option in options.items() if option.is_output}
    of_outputs = {"sheet_count", "source", "surface", "ground"} if command == "find" else set()
    assert set(keywords(method)) - {"self", "reporter"} == set(options) - outputs - of_outputs - {"cloud"}
    assert_defaults_are_the_tables(method, options)


def test_the_reference_is_that_of_the_table():
    made = subprocess.check_output(
        [sys.executable, "-X", "utf8", ROOT / "scripts" / "command_reference.py"], encoding="utf-8"
    )
    assert made == (ROOT / "docs" / "commands.md").read_text(encoding="utf-8"), "run `make reference`"


def test_a_query_imports_no_heavy_library():
    script = (
        "import sys, opencity.cli; opencity.score; print(*{name.partition('.')[0] for name in sys.modules})"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"geopandas", "pandas", "pyproj", "sklearn", "torch", "trimesh"} & set(imported)
