"""One module a command. Its docstring is the help, and its options are named after the function's parameters.

These modules are all imported at start-up, so they import nothing heavy.
"""

import argparse
from collections.abc import Callable
from typing import Any

from opencity.defaults import defaults


def numbers(count: int) -> Callable[[str], tuple[float, ...]]:
    """An argparse type for `count` numbers with commas between them."""

    def parse(text: str) -> tuple[float, ...]:
        try:
            values = tuple(float(part) for part in text.split(","))
        except ValueError:
            values = ()
        if len(values) != count:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not {count} numbers. Put commas between them, and use a point for decimals."
            )
        return values

    return parse


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """The source, and what its files may leave unsaid."""
    parser.add_argument(
        "source", metavar="SOURCE", help="a mesh, tileset or orthophoto: a file, folder or zip"
    )
    parser.add_argument("--crs", help="the CRS of the source's coordinates, such as EPSG:25833")
    parser.add_argument("--origin", type=numbers(3), metavar="X,Y,Z", help="an offset to add to them")
    parser.add_argument("--up", choices=["y", "z"], help="the mesh's up axis, if the one found is wrong")
    parser.add_argument("--surface", metavar="DSM", help="a surface model to drape an orthophoto over")
    parser.add_argument("--output-crs", metavar="CRS", help="a projected CRS for the results")
    parser.add_argument(
        "--skip-missing", action="store_true", help="leave missing tiles and textures out, as NoData"
    )


def add_prompt_arguments(parser: argparse.ArgumentParser) -> None:
    """What to look for."""
    many: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "TEXT"}
    parser.add_argument("-p", "--positive", **many, help="what to look for")
    parser.add_argument(
        "-n", "--negative", **many, help="what to tell it from (default: a neutral background)"
    )
    parser.add_argument("--preset", metavar="NAME", help=f"ready prompts: {', '.join(defaults('presets'))}")
    add_language_argument(parser)
    parser.add_argument(
        "--among",
        choices=["auto", "all", *defaults("score")["things"]],
        help="what to rank: by default the thing that the phrases compare; all is the paper's equation 2",
    )


def add_language_argument(parser: argparse.ArgumentParser) -> None:
    codes = ", ".join(defaults("languages"))
    parser.add_argument("--language", metavar="CODE", help=f"of the phrases (default: the system's): {codes}")


def add_grid_arguments(parser: argparse.ArgumentParser, levels: bool = True) -> None:
    """How points become a raster, and where it goes."""
    score = defaults("score")
    parser.add_argument("-o", "--output", required=True, metavar="OUT.tif")
    parser.add_argument("--cell-size", type=float, metavar="METRES", help=f"default: {score['cell_size']:g}")
    parser.add_argument("--surfaces", choices=score["surface_choices"], help=f"default: {score['surfaces']}")
    if levels:
        add_levels_argument(parser)


def add_levels_argument(parser: argparse.ArgumentParser) -> None:
    meanings = "0 whole views, 1 to 3 ever smaller regions, 4 footprints"
    parser.add_argument("--levels", type=int, action="extend", nargs="+", metavar="N", help=meanings)
