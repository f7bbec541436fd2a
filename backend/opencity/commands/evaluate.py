"""Measure how well a raster agrees with footprints, a field or events."""

import argparse

from opencity.defaults import defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_comparison_arguments(parser)
    parser.add_argument("-o", "--output", metavar="R.json", required=True, help="the report")
    parser.add_argument("--html", metavar="R.html", help="the report as a page; by default beside the JSON")
    parser.add_argument("--field", help="the true values; with none, the polygons are footprints")
    parser.add_argument("--positive", metavar="VALUE", help="the category that high scores should mean")
    parser.add_argument("--events", action="store_true", help="the truth is the density of the points")
    parser.add_argument("--sigma", type=float, metavar="METRES", help="how far each event is spread")
    parser.add_argument("--same-units", action="store_true", help="the raster is in the truth's units")
    add_label_arguments(parser)


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    """What `calibrate` shares."""
    parser.add_argument("raster", metavar="RASTER", help="a score raster")
    parser.add_argument("vector", metavar="VECTOR", help="the truth: polygons, lines or points, in any CRS")
    parser.add_argument("--layer", metavar="NAME", help="the layer to read, where VECTOR holds several")
    parser.add_argument("--band", type=int, help="the raster's band, counted from 1")
    parser.add_argument("--by", choices=defaults("evaluate")["by_choices"], help="what counts as one sample")
    parser.add_argument("--area", metavar="VECTOR", help="polygons that limit the comparison")
    parser.add_argument("--bins", type=int, help="the number of quantiles")


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    """What `calibrate` and `predict` share."""
    group, choices = parser.add_argument_group("reading the field"), defaults("labels")
    group.add_argument("--table", metavar="FILE", help="a CSV file, sheet or layer that holds the field")
    group.add_argument("--key", metavar="FIELD", help="the layer's field that the table is joined by")
    group.add_argument("--table-key", metavar="COLUMN", help="the table's key, if it has another name")
    group.add_argument(
        "--kind", choices=choices["kinds"], help="whether the values are numbers or categories"
    )
    group.add_argument(
        "--decimal", choices=choices["decimal_marks"], help="the decimal mark of numbers in text"
    )
    for name, meaning in (
        ("unknown", "codes for unknown, such as 9999"),
        ("genuine", "values that only look like such codes"),
    ):
        group.add_argument(f"--{name}", nargs="+", action="extend", metavar="VALUE", help=meaning)
    group.add_argument("--per-km2", action="store_true", help="divide counts by each polygon's area")
