"""The commands that read a source or prepare for a build, and their options."""

from __future__ import annotations

from .. import Command, Option, packaged
from .layers import AREA, ENCODING, EXTENT, EXTENT_CRS, LAYER_CRS, NEW_LAYER, NEW_RASTER, SEED

_PAPER = packaged("paper")
_USUAL = _PAPER["options"]
SOURCE = Option(
    "source",
    "source",
    "Mesh",
    "A tileset.json of 3D Tiles, an SLPK, a CityGML or CityJSON model, an OBJ, PLY or GLB file, an "
    "orthophoto, or a zip or folder of them. Or the URL of a tileset, an I3S service or a Cloud Optimized "
    "GeoTIFF.",
    required=True,
    flags=(),
    parameter="INPUT",
    in_dialog="optional",
)
BANDS = Option(
    "bands",
    "bands",
    "Orthophoto bands: red,green,blue",
    "Such as 3,2,1, or one grey band. By default they are those of the layer's style, or those that "
    "are named so.",
    advanced=True,
)
SOURCES = (
    SOURCE,
    Option(
        "orthophoto",
        "raster",
        "Or an orthophoto",
        "An aerial image, for places with no mesh: a file, or any other raster layer, such as WMS, WMTS, XYZ "
        "or ECW. It is read with the layer's CRS, bands and login.",
        in_dialog="only",
    ),
    Option(
        "scene",
        "scene layer",
        "Or a scene layer",
        "A layer of 3D Tiles or I3S in the project. It is read with the layer's login.",
        in_dialog="only",
    ),
    Option(
        "surface",
        "heights",
        "Surface model (DSM)",
        "Heights with roofs and trees, to drape an orthophoto over. Without them it lies flat. Under a "
        "city model it is the terrain (DTM), with no roofs.",
        advanced=True,
    ),
    Option(
        "ground",
        "raster",
        "Ground of a city model",
        "An orthophoto for a CityGML or CityJSON model to stand on. Roofs with no texture take its picture "
        "too.",
    ),
    Option(
        "theme",
        "text",
        "Theme of a city model",
        "The appearance to read, where it has several. By default it is the one with the most photos.",
        advanced=True,
    ),
    BANDS,
    Option(
        "crs",
        "crs",
        "Source CRS",
        "Only if the source's files do not state their CRS, or state it wrongly.",
        advanced=True,
    ),
    Option(
        "origin",
        "offset",
        "Mesh offset: east,north,height",
        "It is added to the mesh's coordinates, such as 550000,5800000,0. Use a point for decimals.",
        advanced=True,
    ),
    Option(
        "output_crs",
        "crs",
        "Output CRS",
        "A projected CRS. By default it is the source's if that keeps areas true, and else the local "
        "UTM zone.",
        advanced=True,
    ),
    Option(
        "skip_missing",
        "flag",
        "Skip missing tiles and textures",
        "Their places become NoData, where the run would else stop.",
        advanced=True,
    ),
    Option(
        "up",
        "choice",
        "Up axis",
        "Only if the mesh lies on its side.",
        choices={"y": "Y", "z": "Z"},
        advanced=True,
    ),
    Option(
        "pixel_size",
        "number",
        "Pixel size of a web layer in metres",
        "By default it is what the run needs. A WMS does not say how sharp it is, so give its true pixel "
        "size if that is larger: it takes fewer requests.",
        limits=(0.02, 2.5),
        advanced=True,
        in_dialog="only",
    ),
)
NAME_ENCODING = ENCODING.but(
    help="The encoding of texture names and attributes that are not UTF-8, such as cp1252.",
    parameter="",
    advanced=True,
)
MOVED_SOURCE = (
    Option(
        "source",
        "source",
        "Mesh or orthophoto, if it has moved",
        "Where the cloud's source is now, if it has moved since the build. Or its URL, with the token.",
        advanced=True,
    ),
    Option(
        "surface",
        "source",
        "Surface model, if it has moved",
        "Where the orthophoto's surface model is now, if it has moved.",
        advanced=True,
    ),
    Option(
        "ground",
        "source",
        "Ground of the city model, if it has moved",
        "Where the orthophoto under the city model is now, if it has moved.",
        advanced=True,
    ),
)
MODEL = Option(
    "model",
    "model",
    "Model",
    f"A model on Hugging Face, or a folder that holds one. By default it is {packaged('models')['default']}.",
    advanced=True,
)
METHOD = Option(
    "method",
    "choice",
    "Method",
    "The paper's method needs a GPU and hours per km². The options marked “Paper” are for it alone.",
    "fast",
    choices={"fast": "Fast", "paper": "The OpenCity3D paper's"},
    advanced=True,
)
DEVICE = Option(
    "device",
    "choice",
    "Device",
    "What runs the model.",
    "auto",
    choices={"auto": "The fastest", "cpu": "CPU", "cuda": "NVIDIA GPU", "mps": "Apple GPU"},
    advanced=True,
)
CHUNK_SIZE = Option(
    "chunk_size",
    "number",
    "Chunk size in metres",
    "Smaller chunks need less memory. The result is the same.",
    500,
    (50, 2000),
    advanced=True,
)
PAPER_OPTIONS = tuple(
    option.but(label=f"Paper: {option.label}", advanced=True)
    for option in (
        Option(
            "sam_model",
            "model",
            "SAM model",
            "A Segment Anything model on Hugging Face, or a checkpoint file. By default it is "
            f"{_USUAL['sam_model']}.",
        ),
        Option(
            "views",
            "integer",
            "number of views",
            "The views to keep. By default there are "
            f"{_PAPER['fixed']['cameras']['views_a_square_km']:,} per km².",
            limits=(1, 1_000_000),
        ),
        Option(
            "seed", "integer", "random seed", "The same number gives the same views.", limits=(0, 2**32 - 1)
        ),
        Option(
            "points",
            "integer",
            "number of points",
            f"The most vertices to keep. By default there are {_PAPER['points']:,}.",
            limits=(1, 100_000_000),
        ),
        Option(
            "sam_points",
            "integer",
            "SAM points per side",
            f"Fewer than the usual {_USUAL['sam_points']} are faster, and miss small things.",
            limits=(1, 64),
        ),
        Option(
            "sam_crop_layers",
            "integer",
            "SAM crop layers",
            f"How often SAM zooms in, usually {_USUAL['sam_crop_layers']}. With 0 it sees each view "
            "only whole.",
            limits=(0, 2),
        ),
        Option(
            "crops",
            "choice",
            "crops",
            f"What becomes of a segment's background. By default a crop is {_USUAL['crops']}.",
            choices={"highlighted": "highlighted", "blanked": "blanked"},
        ),
        Option(
            "renderer",
            "choice",
            "renderer",
            f"By default it is {_USUAL['renderer']}. pyrender is an extra that Set up does not install.",
            choices={"embree": "embree", "pyrender": "pyrender"},
        ),
        Option("sam_half", "flag", "SAM in 16 bits", "Some hardware runs SAM's image encoder faster so."),
        Option("whole_views", "flag", "whole views only", "Only level 0 is built, with no SAM."),
        Option("flat_grid", "flag", "flat grid", "The points lie on a flat grid, with no depth test."),
    )
)

COMMANDS = {
    "sample": Command(
        "Generate the sample town: a textured mesh with parcels, buildings, sales and census areas.",
        (
            SEED,
            Option(
                "output_dir",
                "new folder",
                "Folder",
                "The town's files go there.",
                required=True,
                flags=("-o", "--output"),
                parameter="OUTPUT",
            ),
        ),
    ),
    "prepare": Command(
        "Download and convert a model ahead of its first use.",
        (
            MODEL,
            Option(
                "export",
                "new model",
                "Export folder",
                "The model is also copied there, for a machine with no network.",
            ),
        ),
    ),
    "inspect": Command(
        "Tell where a source lies, what it lacks and how long its build will take.",
        (
            *SOURCES,
            EXTENT,
            EXTENT_CRS,
            AREA,
            NAME_ENCODING,
            LAYER_CRS,
            NEW_RASTER.but(label="Preview", help="The source seen from above, as a GeoTIFF.", required=False),
        ),
    ),
    "build": Command(
        "Turn a mesh, tileset or orthophoto into a cloud. Run it again to resume, repair it or add an area.",
        (
            *SOURCES,
            EXTENT,
            EXTENT_CRS,
            AREA,
            Option(
                "draft",
                "flag",
                "Only a draft",
                "It stops at the cheapest cloud that can be searched, which has fewer views of each place. "
                "The same build without this goes on from there, and repeats nothing.",
            ),
            Option(
                "footprints",
                "polygons",
                "Building footprints",
                "Each building is then also encoded by itself, as level 4. It takes longer.",
                advanced=True,
            ),
            NAME_ENCODING,
            LAYER_CRS,
            Option(
                "overwrite",
                "flag",
                "Overwrite another cloud of the same name",
                "It is needed only if the source or the settings differ.",
                advanced=True,
            ),
            MODEL,
            CHUNK_SIZE,
            Option(
                "scheduler",
                "text",
                "Dask scheduler",
                "The address of a cluster that is to do the work, such as tcp://server:8786.",
                advanced=True,
            ),
            DEVICE,
            METHOD,
            *PAPER_OPTIONS,
            NEW_LAYER.but(
                kind="new cloud",
                label="Folder for the cloud",
                help="The cloud's folder, NAME.opencity. In the dialog, any other folder gets one inside it.",
            ),
        ),
    ),
}
