"""Turn a mesh, tileset or orthophoto into a cloud. Run it again to carry on, mend it or add an area."""

import argparse

from opencity.commands import add_source_arguments, numbers
from opencity.commands.inspect import add_bands_argument
from opencity.defaults import defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    build = defaults("build")
    add_source_arguments(parser)
    add_bands_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="CLOUD", help="a folder, NAME.opencity")
    parser.add_argument(
        "--extent", type=numbers(4), metavar="XMIN,YMIN,XMAX,YMAX", help="build only this area"
    )
    parser.add_argument("--extent-crs", metavar="CRS", help="the extent's CRS, if not that of the results")
    parser.add_argument("--area", metavar="VECTOR", help="build only within these polygons")
    parser.add_argument(
        "--footprints", metavar="VECTOR", help="also encode each of these buildings, as level 4"
    )
    parser.add_argument("--chunk-size", type=float, metavar="METRES", help=f"default: {build['chunk_size']}")
    parser.add_argument("--model", metavar="NAME", help=f"a hub name or a folder (default: {build['model']})")
    parser.add_argument("--method", choices=build["methods"], help=f"default: {build['method']}")
    parser.add_argument("--device", choices=build["devices"], help=f"default: {build['device']}")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="build on this Dask cluster")
    parser.add_argument("--overwrite", action="store_true", help="replace a cloud of other settings or area")
    _add_paper_arguments(parser)


def _add_paper_arguments(parser: argparse.ArgumentParser) -> None:
    paper = defaults("paper")
    usual, choices = paper["options"], paper["choices"]
    add = parser.add_argument_group("--method paper", f"Its model is {paper['model']}.").add_argument
    density = paper["fixed"]["cameras"]["views_a_square_km"]
    for name, meaning in {
        "seed": f"of the random views (default: {usual['seed']})",
        "views": f"the number of views to keep (default: {density:,} a km²)",
        "points": f"the most vertices to keep (default: {paper['points']:,})",
        "sam-points": f"SAM's prompts along a side (default: {usual['sam_points']})",
        "sam-crop-layers": f"how often SAM zooms in (default: {usual['sam_crop_layers']})",
    }.items():
        add(f"--{name}", type=int, metavar="N", help=meaning)
    add("--sam-model", metavar="NAME", help=f"a hub name or a checkpoint (default: {usual['sam_model']})")
    add(
        "--sam-half",
        action="store_true",
        help="SAM's image encoder in 16 bits, which some hardware runs faster",
    )
    add("--renderer", choices=choices["renderer"], help=f"default: {usual['renderer']}")
    add("--crops", choices=choices["crops"], help=f"a segment's background (default: {usual['crops']})")
    add("--whole-views", action="store_true", help="level 0 alone, with no SAM")
    add("--flat-grid", action="store_true", help="a flat grid for points, with no depth test")
