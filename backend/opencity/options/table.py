"""Every option of every command.

The checks, the command line, the dialogs and the reference are made from it.
"""

from __future__ import annotations

from . import Command, Option, packaged

_PRESETS = packaged("presets")
_PAPER = packaged("paper")
_USUAL = _PAPER["options"]
_GEOTIFF = (".tif", ".tiff")
_ANY_GEOMETRY = "Polygons, lines or points, in any CRS."

# Layers and tables. QGIS reads those of a dialog itself, so it knows their names, CRS and encoding.

VECTOR = Option("vector", "layer", "Input layer", _ANY_GEOMETRY, required=True, flags=(), parameter="INPUT")
LAYER = Option(
    "layer", "text", "Layer name", "The layer to read, where the file holds several.", parameter=None
)
ENCODING = Option(
    "encoding",
    "encoding",
    "Encoding",
    "The encoding of text that is not UTF-8, such as cp1252.",
    parameter=None,
)
LAYER_CRS = Option(
    "layer_crs",
    "crs",
    "Layer CRS",
    "The CRS of the main or only layer, and of any other layer that states none.",
    parameter=None,
)
AREA = Option(
    "area",
    "polygons",
    "Area of interest",
    "Only what lies in these polygons, such as a district.",
    advanced=True,
)
EXTENT = Option("extent", "extent", "Extent", "Only this extent. Try a small part of a large city first.")
EXTENT_CRS = Option(
    "extent_crs", "crs", "Extent CRS", "The extent's CRS, if it is not that of the results.", parameter=None
)

# Sources.

SOURCE = Option(
    "source",
    "source",
    "Mesh",
    "A tileset.json of 3D Tiles, an OBJ, PLY or GLB file, an orthophoto, or a zip or folder of them.",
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
        "An aerial image in a file, for places with no mesh. It is read with the layer's CRS and bands.",
        in_dialog="only",
    ),
    Option(
        "surface",
        "heights",
        "Surface model (DSM)",
        "Heights with roofs and trees, to drape an orthophoto over. Without them it lies flat.",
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
        "Where the cloud's source is now, if it has moved since the build.",
        advanced=True,
    ),
    Option(
        "surface",
        "source",
        "Surface model, if it has moved",
        "Where the orthophoto's surface model is now, if it has moved.",
        advanced=True,
    ),
)

# Building.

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

# Questions to a cloud.

CLOUD = Option(
    "cloud", "cloud", "Cloud", "The folder NAME.opencity that a build made.", required=True, flags=()
)
LANGUAGE = Option(
    "language",
    "loose choice",
    "Language of the phrases",
    "By default it is that of QGIS or the system. English phrases work with any of them.",
    choices={code: language["name"] for code, language in packaged("languages").items()},
    advanced=True,
)
AMONG = Option(
    "among",
    "choice",
    "Rank among",
    "“Flat roof” rather than “pitched roof” ranks only buildings. All places gives the paper's plain "
    "equation 2.",
    "auto",
    choices={
        "auto": "The thing that the phrases compare",
        "all": "All places",
        **{key: thing["title"] for key, thing in packaged("vocabulary")["things"].items()},
    },
    advanced=True,
)
PRESET = Option(
    "preset",
    "loose choice",
    "Or a preset",
    "A ready set of phrases, in place of your own.",
    choices={key: preset["title"] for key, preset in _PRESETS.items()},
)
PHRASES = (
    Option(
        "positive",
        "text",
        "Look for",
        "The phrases to find. Name what can be seen from the air, such as “flat roof”.",
        many=True,
        flags=("-p", "--positive"),
    ),
    PRESET,
    Option(
        "negative",
        "text",
        "Rather than",
        "The phrases to tell it from. By default they are a neutral background.",
        many=True,
        flags=("-n", "--negative"),
        advanced=True,
    ),
    LANGUAGE,
    AMONG,
)
CELL_SIZE = Option(
    "cell_size",
    "number",
    "Cell size in metres",
    "A cloud has about one point per m², so smaller cells add no detail.",
    1.0,
    (0.1, 10_000),
    advanced=True,
)
SURFACES = Option(
    "surfaces",
    "choice",
    "Surfaces",
    "Which points count: roofs and ground, only walls, or both.",
    "top",
    choices={"top": "Seen from above", "facades": "Facades", "all": "All surfaces"},
    advanced=True,
)
ALL_SURFACES = SURFACES.but(default="all")
LEVELS = Option(
    "levels",
    "choice",
    "Levels",
    "Regions (1 to 3) suit objects, such as trees. Whole views (0) suit the character of a district. "
    "Level 4 needs a build with footprints.",
    choices=dict(enumerate(("Whole view", "Large regions", "Medium regions", "Small regions", "Footprints"))),
    many=True,
    advanced=True,
)
NEW_RASTER = Option(
    "output",
    "new raster",
    "Score",
    "A GeoTIFF. Its style is saved beside it.",
    required=True,
    flags=("-o", "--output"),
    suffixes=_GEOTIFF,
)
NEW_LAYER = NEW_RASTER.but(kind="new layer", suffixes=())
AT_CRS = Option(
    "at_crs", "crs", "Position CRS", "The positions' CRS, if it is not that of the results.", parameter=None
)
RADIUS = Option(
    "radius",
    "number",
    "Buffer distance in metres",
    "What lies this near to a point or a line belongs to it.",
    3.0,
    (1, 100),
    advanced=True,
)
EXAMPLE_RADIUS = RADIUS.but(default=2.0)
COUNT = Option(
    "count",
    "integer",
    "Number of best and of worst places",
    "With 5, the page shows the five best and the five worst.",
    5,
    (1, 50),
)
VIEWS = Option(
    "views",
    "integer",
    "Images of each place",
    "The views with the highest and the lowest score come first.",
    4,
    (2, 12),
    advanced=True,
)
SIZE = Option(
    "size",
    "number",
    "Width of a place in metres",
    "The width of the squares that are ranked, and of what counts round a point or line.",
    10.0,
    (4, 200),
    advanced=True,
)

# Finding things.

USUAL_THRESHOLD = 0.5
MIN_AREA = Option(
    "min_area", "number", "Minimum area in m²", "Smaller finds are left out.", 5.0, (0, 1_000_000_000)
)
SHEET_COUNT = Option(
    "sheet_count",
    "integer",
    "Finds on the sheet",
    "The surest this many are shown.",
    100,
    (1, 1000),
    advanced=True,
)
QUESTION = (
    PHRASES[0].but(help="The thing to find, such as “swimming pool”. Several phrases find any of them."),
    Option(
        "yes", "layer", "Examples", "Points or polygons on the thing, best where the phrase alone misses it."
    ),
    Option(
        "no", "layer", "Counter-examples", "Points or polygons on what was found, and should not have been."
    ),
    PHRASES[2].but(help="A find has to look more like the thing than like any of these phrases."),
    Option(
        "question",
        "question",
        "Or a saved question",
        "Its phrases, examples and threshold are used. New examples are added to them.",
        advanced=True,
    ),
    Option(
        "vocabulary",
        "vocabulary",
        "More vocabulary",
        "A text file with further things that the phrase competes with, one per line.",
        advanced=True,
    ),
    LANGUAGE,
)
THRESHOLD = Option(
    "threshold",
    "number",
    "Minimum confidence",
    f"Lower finds more, and is wrong more often. By default it is {USUAL_THRESHOLD}, or that of the "
    "saved question.",
    limits=(0.01, 0.99),
)
CERTAINTY = Option(
    "certainty",
    "number",
    "Confidence needed for an answer",
    "Below this the answer is NULL. With 0.5 every feature that was seen gets yes or no.",
    0.8,
    (0.5, 0.99),
)
SAVE_QUESTION = Option(
    "save_question",
    "new file",
    "Saved question",
    "The phrases, examples and threshold are kept there, to put to another cloud.",
    suffixes=(".json",),
    in_dialog="skipped",
)

# Ratings.

MAX_PICTURES = Option(
    "max_pictures",
    "integer",
    "Most images to send",
    "If more are needed, none is sent. So 0 only counts them.",
    500,
    (0, 1_000_000),
)
CONCURRENCY = Option(
    "concurrency",
    "integer",
    "Requests at once",
    "Choose 1 for a server on this computer.",
    4,
    (1, 64),
    advanced=True,
)
TIMEOUT = Option(
    "timeout",
    "number",
    "Timeout in seconds",
    "After that the image is sent again.",
    120,
    (0.1, 3600),
    advanced=True,
)

# Known values.

FIELD = Option(
    "field",
    "field",
    "Field with the known values",
    "Numbers or dates. Empty rows are left out.",
    parent="INPUT",
)
KIND = Option(
    "kind",
    "choice",
    "The values are",
    "Choose categories where numbers are only codes, such as 1 for housing and 2 for trade.",
    "auto",
    choices={"auto": "Find out from the values", "number": "Numbers or dates", "category": "Categories"},
    advanced=True,
)
LABEL_READING = (
    Option(
        "unknown",
        "code",
        "Codes for unknown",
        "Values that mean no value, such as 9999, 0 or unsure.",
        many=True,
    ),
    Option(
        "per_km2",
        "flag",
        "Divide counts by each polygon's area",
        "It turns a population into people per km². An image shows density, not a district's size.",
    ),
    Option(
        "table",
        "table",
        "Table with the known values",
        "A CSV file, sheet or layer that holds the field. It is joined by a key, which keeps its "
        "leading zeros.",
        advanced=True,
    ),
    Option(
        "table_layer",
        "table layer",
        "Or a table of the project",
        "It is read as QGIS shows it, with its sheet, filter and encoding.",
        advanced=True,
        in_dialog="only",
    ),
    Option(
        "table_field",
        "text",
        "Table: column with the values",
        "Spell it as the table's header does.",
        advanced=True,
        in_dialog="only",
    ),
    Option(
        "key",
        "field",
        "Table: the layer's key",
        "The field whose codes the table has too.",
        advanced=True,
        parent="INPUT",
    ),
    Option(
        "table_key",
        "text",
        "Table: its key column",
        "Only if its name differs from the layer's key.",
        advanced=True,
    ),
    ENCODING.but(label="Table: encoding", parameter="", advanced=True),
    Option(
        "genuine",
        "code",
        "Genuine values",
        "Values, such as 0, that look like codes for unknown but are true.",
        many=True,
        advanced=True,
    ),
    KIND,
    Option(
        "decimal",
        "choice",
        "Decimal mark",
        "Only where numbers are stored as text and could be read either way, such as 1.234.",
        choices={"point": "1.5", "comma": "1,5"},
        advanced=True,
    ),
    LAYER_CRS,
)

# Rasters beside layers.

RASTER = Option(
    "raster", "raster", "Score raster", "A score raster, or any other raster file.", required=True, flags=()
)
BAND = Option(
    "band",
    "band",
    "Band",
    "In a score raster, 1 is the score, 2 its percentile and 3 the number of views.",
    1,
    advanced=True,
    parent="RASTER",
)
PREFIX = Option(
    "prefix",
    "text",
    "Output column prefix",
    "With “tree” the columns are tree_mean, tree_min and so on. Existing columns are never replaced.",
    "score",
    advanced=True,
)
BINS = Option(
    "bins",
    "integer",
    "Quantiles",
    "Scores and values are split into this many equally filled classes.",
    5,
    (2, 50),
    advanced=True,
)
SIGMA = Option(
    "sigma",
    "number",
    "Spread of an event in metres",
    "The standard deviation of the Gaussian that each event becomes.",
    50,
    (0.1, 100_000),
    advanced=True,
)
COMPARISON = (
    LAYER,
    *LABEL_READING,
    Option(
        "by",
        "choice",
        "Compare",
        "By feature each counts once, with its mean score. By cell, large features count for more.",
        choices={"feature": "By feature", "cell": "By cell"},
        advanced=True,
    ),
    AREA.but(help="Polygons that limit the comparison, such as the part that was surveyed."),
    BINS,
    BAND,
)
HTML = Option(
    "html",
    "new file",
    "Report",
    "A page with the figures and plots. By default it lies beside the JSON.",
    suffixes=(".html", ".htm"),
    parameter="REPORT",
    in_dialog="required",
)
FIGURES = Option(
    "report",
    "new file",
    "Figures as JSON",
    "The report's figures, for other programs.",
    suffixes=(".json",),
    in_dialog="skipped",
)

# Learning.

LEARNER = Option(
    "model",
    "choice",
    "Model",
    "The default is quick, and is chosen by how it does in held-out districts.",
    "auto",
    choices={
        "auto": "Best of linear and nearest neighbours",
        "linear": "Regularised linear",
        "knn": "Nearest neighbours (the paper's)",
        "lightgbm": "LightGBM (the paper's; slow)",
        "dummy": "Dummy",
    },
    advanced=True,
)
QUANTITY = Option(
    "quantity",
    "choice",
    "Values by polygon are",
    "A district's total is not predicted for buildings or cells, whose sum would be wrong.",
    "auto",
    choices={
        "auto": "Find out from the name and the values",
        "total": "Totals, such as people in each district",
        "mean": "Means or rates, such as a price or a year",
    },
    advanced=True,
)
SEED = Option(
    "seed",
    "integer",
    "Random seed",
    "The same number gives the same result.",
    0,
    (0, 2**31 - 1),
    advanced=True,
)
PREDICTED_PREFIX = PREFIX.but(
    default="predicted",
    help="The name of the new column. The others start with it. Existing columns are never replaced.",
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
            NAME_ENCODING,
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
    "coverage": Command(
        "Map how many views saw each place of a cloud.",
        (
            CLOUD,
            CELL_SIZE,
            SURFACES,
            NEW_RASTER.but(label="Coverage", help="A GeoTIFF with each cell's number of views."),
        ),
    ),
    "find": Command(
        "Find a thing: polygons with their confidence, area and coordinates, or none.",
        (
            CLOUD,
            *QUESTION,
            THRESHOLD,
            MIN_AREA,
            ENCODING,
            LAYER_CRS,
            SHEET_COUNT,
            *MOVED_SOURCE,
            NEW_LAYER.but(
                label="Finds",
                help="One polygon for each find: .gpkg, .geojson, .fgb or .shp, or as a list .xlsx or .csv.",
            ),
            Option(
                "raster",
                "new raster",
                "Raster of the finds",
                "Their confidence, as a GeoTIFF that is transparent elsewhere.",
                suffixes=_GEOTIFF,
                in_dialog="skipped",
            ),
            Option(
                "sheet",
                "new file",
                "Sheet of images",
                "A page with a sharp image of each find, drawn from the source.",
                suffixes=HTML.suffixes,
                in_dialog="skipped",
            ),
            SAVE_QUESTION,
        ),
    ),
    "ask": Command(
        "Answer for each building or parcel: yes or no, or one of several options, and NULL where unsure.",
        (
            CLOUD,
            VECTOR.but(label="Buildings or parcels"),
            LAYER,
            QUESTION[0].but(help="The thing to look for anywhere on each feature, such as “solar panels”."),
            Option(
                "options",
                "text",
                "Or choose among",
                "Two or more phrases, such as “tiled roof” and “metal roof”. Each feature gets one.",
                many=True,
            ),
            QUESTION[1].but(help="Features that have the thing, or points on it."),
            QUESTION[2].but(help="Features that do not have it, or points on what is mistaken for it."),
            *QUESTION[3:],
            Option(
                "examples",
                "layer",
                "Examples of the options",
                "Features whose right option is known.",
                advanced=True,
            ),
            Option(
                "field",
                "field",
                "Field with their option",
                "It holds one of the options in each row.",
                advanced=True,
                parent="EXAMPLES",
            ),
            CERTAINTY,
            RADIUS,
            ENCODING,
            LAYER_CRS,
            NEW_LAYER.but(label="Answers", help="A copy with the columns answer and confidence."),
            SAVE_QUESTION,
        ),
    ),
    "score": Command(
        "Map how much each place looks like a phrase.",
        (CLOUD, *PHRASES, CELL_SIZE, SURFACES, LEVELS, NEW_RASTER),
    ),
    "classify": Command(
        "Map which of several phrases each place looks most like.",
        (
            CLOUD,
            Option(
                "classes",
                "text",
                "Classes",
                "Two or more phrases, one for each class.",
                required=True,
                many=True,
                flags=("-c", "--classes"),
            ),
            LANGUAGE,
            CELL_SIZE,
            SURFACES,
            LEVELS,
            NEW_RASTER.but(label="Classified raster"),
        ),
    ),
    "similar": Command(
        "Map the places that look like an example: a position, some features or a photo.",
        (
            CLOUD,
            Option(
                "at",
                "position",
                "Like this place",
                "The middle of an example. In the dialog, press the button and click the map.",
                many=True,
            ),
            Option(
                "features", "layer", "Like these features", "Polygons, lines or points, each one an example."
            ),
            Option(
                "photo",
                "photo",
                "Like this photo",
                "Crop it to its subject. Sharp aerial images work best. It stays on this computer.",
                many=True,
            ),
            Option(
                "not_at",
                "position",
                "But not like this place",
                "A counter-example: a place that was found, and should not have been.",
                many=True,
            ),
            Option(
                "not_features", "layer", "Not like these features", "Several counter-examples.", advanced=True
            ),
            Option(
                "not_photo",
                "photo",
                "Not like this photo",
                "A photo as a counter-example.",
                many=True,
                advanced=True,
            ),
            AT_CRS,
            ENCODING,
            LAYER_CRS,
            EXAMPLE_RADIUS,
            CELL_SIZE,
            SURFACES,
            LEVELS,
            NEW_RASTER.but(label="Similarity"),
        ),
    ),
    "explain": Command(
        "Show the views behind a score, for chosen places or for a phrase's best and worst, on an HTML page.",
        (
            CLOUD,
            *PHRASES,
            Option(
                "features",
                "layer",
                "Only these features",
                "The page shows these polygons, lines or points, and not the best and worst places.",
            ),
            Option(
                "label",
                "field",
                "Label field",
                "The field that names each feature on the page, such as its address.",
                parent="FEATURES",
            ),
            Option(
                "at",
                "position",
                "Or this place",
                "A position to show. In the dialog, press the button and click the map.",
                many=True,
            ),
            AT_CRS,
            ENCODING,
            LAYER_CRS,
            COUNT,
            VIEWS,
            SIZE,
            *MOVED_SOURCE,
            SURFACES,
            LEVELS,
            NEW_LAYER.but(
                kind="new file",
                label="Page of views",
                help="One HTML file that holds its images.",
                suffixes=HTML.suffixes,
            ),
            Option(
                "places",
                "new outlines",
                "Places on the page",
                "Their outlines, to find them on the map: a GeoPackage or shapefile.",
                suffixes=(".gpkg", ".shp", ".fgb"),
            ),
        ),
    ),
    "export_points": Command(
        "Write the cloud's points with their colours, and a phrase's scores, as LAZ or LAS.",
        (
            CLOUD,
            *PHRASES,
            ALL_SURFACES,
            LEVELS,
            NEW_RASTER.but(
                kind="new points",
                label="Point cloud",
                help="A LAZ or LAS file. Its style is saved beside it.",
                suffixes=(".laz", ".las"),
            ),
        ),
    ),
    "embed": Command(
        "Write each feature's embedding as GeoParquet, for clustering or for models of your own.",
        (
            CLOUD,
            VECTOR,
            LAYER,
            ENCODING,
            LAYER_CRS,
            RADIUS,
            LEVELS,
            NEW_LAYER.but(
                kind="new file",
                label="Embeddings",
                help="A GeoParquet file with the layer's rows and a column of embeddings.",
                suffixes=(".parquet", ".geoparquet"),
            ),
        ),
    ),
    "rate": Command(
        "Send each view to a chat model that you name, and map its ratings from 0 to 10.",
        (
            CLOUD,
            Option(
                "question",
                "text",
                "Question",
                "Such as “How green is this area?” The request for a number from 0 to 10 is added to it.",
                flags=("-q", "--question"),
            ),
            PRESET.but(
                help="The paper's questions.",
                choices={key: _PRESETS[key]["title"] for key in packaged("rate")["presets"]},
            ),
            Option(
                "endpoint",
                "text",
                "Server URL",
                "An OpenAI-compatible endpoint, such as http://localhost:8000/v1. Its key is read from "
                f"{packaged('rate')['key_variable']}.",
                required=True,
            ),
            Option(
                "model",
                "text",
                "Model",
                "The name of a model on that server that takes images.",
                required=True,
            ),
            Option(
                "authentication",
                "authentication",
                "API key",
                "Press +, choose Basic authentication, and type the key as the password, with any user name.",
                in_dialog="only",
            ),
            MAX_PICTURES,
            CONCURRENCY,
            Option(
                "per_minute",
                "number",
                "Most requests per minute",
                "By default only the server's limit holds.",
                limits=(0.1, 1_000_000),
                advanced=True,
            ),
            TIMEOUT,
            Option(
                "temperature",
                "number",
                "Temperature",
                "0 gives the likeliest answer. Some models refuse any. By default it is the server's.",
                limits=(0, 2),
                advanced=True,
            ),
            EXTENT,
            EXTENT_CRS,
            AREA,
            Option(
                "truth",
                "layer",
                "Known values",
                "Three values that are typical of this layer tell the model what 3, 6 and 9 mean.",
                advanced=True,
                parameter="INPUT",
            ),
            FIELD.but(advanced=True),
            Option(
                "unit", "text", "Unit of the known values", "Such as euros, or people per km².", advanced=True
            ),
            *(option.but(advanced=True) for option in LABEL_READING),
            CELL_SIZE,
            SURFACES,
            *MOVED_SOURCE,
            NEW_RASTER.but(
                label="Rating", help="A GeoTIFF of ratings from 0 to 10. Its style is saved beside it."
            ),
        ),
    ),
    "join": Command(
        "Add a raster's mean, min, max, std and cover to each feature of a vector layer.",
        (
            RASTER,
            VECTOR.but(label="Parcels or other features"),
            LAYER,
            ENCODING,
            LAYER_CRS,
            PREFIX,
            BAND,
            NEW_LAYER.but(
                label="Joined layer",
                help="A copy with the new columns: .gpkg, .geojson, .fgb, .shp, .csv or .xlsx.",
            ),
        ),
    ),
    "evaluate": Command(
        "Measure how well a raster agrees with footprints, a field or events.",
        (
            RASTER,
            VECTOR.but(label="Ground truth"),
            FIELD.but(help="The true values. Leave it out for footprints or events."),
            Option(
                "positive",
                "text",
                "Category that high scores should mean",
                "For a field of categories: the one to tell from all the others.",
            ),
            Option(
                "events",
                "flag",
                "The points are events",
                "The truth is then their density. A field, if you name one, counts the events at each point.",
            ),
            *COMPARISON,
            SIGMA,
            Option(
                "same_units",
                "flag",
                "The raster is in the truth's units",
                "Its values are then not matched by quantiles. OpenCity's own estimates are recognised.",
                advanced=True,
            ),
            HTML.but(beside=("output", ".html")),
            FIGURES.but(name="output", required=True, flags=NEW_RASTER.flags),
        ),
    ),
    "calibrate": Command(
        "Turn scores into real units by matching their quantiles to those of reference values.",
        (
            RASTER,
            VECTOR.but(label="Reference values"),
            FIELD.but(required=True, in_dialog="optional"),
            *COMPARISON,
            NEW_RASTER.but(
                label="Calibrated raster", help="A GeoTIFF in the field's units, with its style beside it."
            ),
        ),
    ),
    "predict": Command(
        "Learn a field from the features that have it, predict the rest, and say how far to trust the "
        "result.",
        (
            CLOUD,
            VECTOR.but(label="Features to predict", required=False, in_dialog="required"),
            LAYER,
            FIELD.but(
                help="It is filled for some features and empty for the rest. Leave it out to learn from "
                "footprints."
            ),
            *LABEL_READING,
            Option(
                "labels",
                "layer",
                "Another layer with the labels",
                "For example sales at points, to predict a price for each building.",
                advanced=True,
            ),
            Option(
                "labels_field",
                "field",
                "That layer's field",
                "The known values, in place of a field of the features to predict.",
                advanced=True,
                parent="LABELS",
                in_dialog="only",
            ),
            AREA.but(help="Where all footprints were mapped. By default it is their convex hull."),
            Option(
                "more_clouds",
                "cloud",
                "Further clouds",
                "The folders of other clouds that the features lie on.",
                many=True,
                advanced=True,
            ),
            LEARNER,
            QUANTITY,
            LEVELS,
            Option(
                "saved_model",
                "trained model",
                "Or a saved model",
                "A model from an earlier run is applied, and nothing is learnt. Leave the field out.",
                advanced=True,
            ),
            Option(
                "prompts",
                "text",
                "Helpful phrases",
                "With very few labels, phrases such as “old building” may help.",
                many=True,
                advanced=True,
            ),
            LANGUAGE,
            RADIUS,
            SEED,
            CELL_SIZE.but(
                default=None,
                limits=(1, 1000),
                help="The raster's cells are by default 4 m wide for a field, and 2 m for footprints.",
            ),
            PREDICTED_PREFIX,
            NEW_LAYER.but(
                label="Predicted layer",
                help="A copy with the new columns. Footprints give only a raster.",
                in_dialog="optional",
            ),
            Option(
                "raster",
                "new raster",
                "Predicted raster",
                "A prediction for every cell of the cloud.",
                suffixes=_GEOTIFF,
                in_dialog="skipped",
            ),
            FIGURES.but(beside=("output", ".report.json"), parameter="FIGURES"),
            HTML.but(beside=("report", ".html")),
            Option(
                "save_model",
                "new file",
                "Saved model",
                "The model is kept there, to apply to another cloud.",
                suffixes=(".npz",),
                in_dialog="skipped",
            ),
        ),
    ),
}
