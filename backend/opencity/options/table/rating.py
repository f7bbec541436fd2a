"""The options of `rate`."""

from __future__ import annotations

from .. import Command, Option, packaged
from .asking import (
    CELL_SIZE,
    PRESET,
    SURFACES,
)
from .building import MOVED_SOURCE
from .layers import (
    AREA,
    CLOUD,
    EXTENT,
    EXTENT_CRS,
    NEW_RASTER,
)
from .measuring import FIELD, LABEL_READING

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

COMMANDS = {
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
                choices={key: packaged("presets")[key]["title"] for key in packaged("rate")["presets"]},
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
}
