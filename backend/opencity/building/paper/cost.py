"""How long the paper's method will take, before anything is rendered or SAM is downloaded."""

from typing import Any

from opencity.building import estimate
from opencity.encoders.models import Model

# In the float32 operations that one core does in the same time.
_SAM_PICTURE = {"base": 1.1e12, "large": 3.2e12, "huge": 6.3e12}
_SAM_PROMPT = 12e9
_CROP_AT_224_PX_AND_768_DIMENSIONS = 18e9
_PLANNING_A_VIEW = 40e9
_HALF = 0.6

_PAPER_SECONDS_A_VIEW = 48 * 3600 / 1e4
"""This was measured on an NVIDIA 4090, with the paper's models and settings (section 3)."""
_PAPER_OPERATIONS_A_VIEW = 110e12


def seconds_a_view(settings: dict[str, Any], model: Model, device: str, threads: int) -> float:
    """Return an estimate that is right within a factor of two or three.

    SAM weights whose name tells no size count as the largest.
    """
    operations = _operations(settings, model)
    if device == "cpu":
        return operations / threads / estimate.operations_a_second()
    return operations / _PAPER_OPERATIONS_A_VIEW * _PAPER_SECONDS_A_VIEW


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a minute or two"


def _operations(settings: dict[str, Any], model: Model) -> float:
    crop = _CROP_AT_224_PX_AND_768_DIMENSIONS * (model.pixels / 224) ** 2 * (model.dimensions / 768) ** 3
    if settings["whole_views"]:
        return _PLANNING_A_VIEW + crop
    pictures = sum(4**layer for layer in range(settings["sam_crop_layers"] + 1))
    prompts = pictures * settings["sam_points"] ** 2
    name = settings["sam_model"]
    picture = next(
        (cost for size, cost in _SAM_PICTURE.items() if size in name or f"vit_{size[0]}" in name),
        _SAM_PICTURE["huge"],
    )
    sam = pictures * picture * (_HALF if settings["sam_half"] else 1) + prompts * _SAM_PROMPT
    return _PLANNING_A_VIEW + sam + crop * min(prompts / 2 + 1, 150)
