"""Map which of several phrases each place looks most like."""

import argparse

from opencity.commands import add_grid_arguments, add_language_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cloud", metavar="CLOUD")
    parser.add_argument(
        "-c",
        "--classes",
        required=True,
        action="extend",
        nargs="+",
        metavar="TEXT",
        help="one phrase a class",
    )
    add_language_argument(parser)
    add_grid_arguments(parser)
