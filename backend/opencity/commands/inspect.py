"""Tell where a source lies, what it lacks and how long its build will take."""

import argparse

from opencity.commands import add_source_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_bands_argument(parser)
    parser.add_argument(
        "-o", "--output", metavar="PREVIEW.tif", help="also write the source as seen from above"
    )


def add_bands_argument(parser: argparse.ArgumentParser) -> None:
    meaning = "an orthophoto's red, green and blue bands, or one grey band (default: by their descriptions)"
    parser.add_argument("--bands", type=band_numbers, metavar="R,G,B", help=meaning)


def band_numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(","))
