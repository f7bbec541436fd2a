"""Learn a field from the features that have it, predict the rest, and say how far to trust the result."""

import argparse

from opencity.commands import add_language_argument, add_levels_argument
from opencity.commands.evaluate import add_label_arguments
from opencity.defaults import defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cloud", metavar="CLOUD", help="a folder that build made")
    parser.add_argument("vector", metavar="VECTOR", nargs="?", help="polygons, lines or points, in any CRS")
    parser.add_argument("-o", "--output", required=True, help="a copy of VECTOR with predictions, or a .tif")
    parser.add_argument("--field", help="what to learn; with none, VECTOR's polygons are footprints")
    parser.add_argument("--layer", metavar="NAME", help="the layer to read, where VECTOR holds several")
    parser.add_argument("--labels", metavar="VECTOR", help="another layer that holds the field")
    parser.add_argument("--area", metavar="VECTOR", help="where all footprints were mapped")
    parser.add_argument("--report", metavar="R.json", help="the report; by default beside the output")
    parser.add_argument("--html", metavar="R.html", help="the report as a page; by default beside the JSON")
    parser.add_argument("--raster", metavar="OUT.tif", help="also predict every cell of CLOUD")
    parser.add_argument("--cell-size", type=float, metavar="METRES", help="of the raster")
    parser.add_argument("--prefix", help="the name of the new column, and the start of the others'")
    group = parser.add_argument_group("the model")
    group.add_argument("--model", choices=defaults("predict")["models"], help="what kind to fit")
    group.add_argument(
        "--quantity",
        choices=defaults("predict")["quantities"],
        help="whether values add up over their polygons",
    )
    group.add_argument("--save-model", metavar="FILE.npz", help="keep the model for other clouds")
    group.add_argument("--saved-model", metavar="FILE.npz", help="apply a kept model, and learn nothing")
    group.add_argument("--radius", type=float, metavar="METRES", help="what counts round a point or line")
    group.add_argument("--seed", type=int, help="for the folds and the random draws")
    for name, metavar, meaning in (
        ("more-clouds", "CLOUD", "further clouds that the features lie on"),
        ("prompts", "TEXT", "phrases whose scores may serve where labels are very few"),
    ):
        group.add_argument(f"--{name}", nargs="+", action="extend", metavar=metavar, help=meaning)
    add_language_argument(parser)
    add_levels_argument(parser)
    add_label_arguments(parser)
