"""The command that learns from known values, and its options."""

from __future__ import annotations

from .. import Command, Option
from .asking import CELL_SIZE, LANGUAGE, LEVELS
from .layers import AREA, CLOUD, FIGURES, GEOTIFF, HTML, LAYER, NEW_LAYER, PREFIX, RADIUS, SEED, VECTOR
from .measuring import FIELD, LABEL_READING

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
        "lightgbm": "LightGBM (the paper's; slower)",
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
WITHOUT = Option(
    "without",
    "choice",
    "Inputs to leave out",
    "Validation chooses among the others. A model with no height also applies to a cloud with none.",
    choices={
        "surroundings": "Surroundings",
        "covers": "Shares of land cover",
        "height": "Height",
        "size": "Size",
        "phrases": "The presets' phrases",
    },
    many=True,
    advanced=True,
)
SURROUNDINGS = Option(
    "surroundings",
    "number",
    "Surroundings in metres",
    "What lies this near to a feature may help to predict it.",
    50.0,
    (25, 500),
    advanced=True,
)
PREDICTED_PREFIX = PREFIX.but(
    default="predicted",
    help="The name of the new column. The others start with it. Existing columns are never replaced.",
)

COMMANDS = {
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
            WITHOUT,
            SURROUNDINGS,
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
                "Where labels are few, the model can start from phrases such as “old building”.",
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
            Option(
                "everywhere",
                "flag",
                "Give every cell of the raster a value",
                "Otherwise a model that learnt from buildings leaves the cells between them empty.",
                advanced=True,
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
                "A prediction for each cell of the cloud.",
                suffixes=GEOTIFF,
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
