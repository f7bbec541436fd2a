"""SAM's weights: from the hub in transformers' naming, or a checkpoint in segment-anything's own."""

import re
from pathlib import Path
from typing import Any

from opencity.errors import OpenCityError
from opencity.options import packaged
from opencity.reporting import Reporter

_WEIGHTS = "model.safetensors"
_SIZES = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}

# From transformers' names to segment-anything's, applied in this order.
_RENAMED = (
    (r"^vision_encoder\.layers\.(\d+)\.layer_", r"image_encoder.blocks.\1."),
    (r"^vision_encoder\.layers\.", "image_encoder.blocks."),
    (r"^vision_encoder\.", "image_encoder."),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"^.*\.positional_embedding$", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"(_head|_mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"(_head|_mlps\.\d)\.proj_in", r"\1.layers.0"),
    (r"(_head|_mlps\.\d)\.proj_out", r"\1.layers.2"),
    (r"\.layer_norm", ".norm"),
)


def sam_name(name: str) -> str:
    """A hub name as it is, or the absolute path of weights that exist."""
    path = Path(name).absolute()
    if path.is_file() or (path / _WEIGHTS).is_file():
        return str(path)
    if path.exists() or path.suffix in (".pth", ".pt", ".safetensors") or not _is_hub_name(name):
        raise OpenCityError(path, "there are no SAM weights here", _remedy())
    return name


def load_sam(name: str, reporter: Reporter) -> Any:
    """Load the model that `sam_name` returned, on the CPU. A checkpoint may hold tensors and no code."""
    import torch
    from safetensors.torch import load_file
    from segment_anything import sam_model_registry

    path = _weights_file(name, reporter)
    try:
        if path.suffix.lower() == ".safetensors":
            weights = load_file(path)
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True)
        if "vision_encoder.pos_embed" in weights:
            weights = {_renamed(key): tensor for key, tensor in weights.items()}
        sam = sam_model_registry[_SIZES[weights["image_encoder.pos_embed"].shape[-1]]]()
        sam.load_state_dict(weights)
    except Exception as error:  # torch, pickle and safetensors each have their own.
        cause = f"these are not the weights of SAM ViT-B, L or H ({type(error).__name__})"
        raise OpenCityError(name, cause, _remedy()) from error
    return sam.requires_grad_(False)


def _weights_file(name: str, reporter: Reporter) -> Path:
    if _is_hub_name(name):
        from opencity.encoders.hub import hub_file

        pins = dict(pin.split("@") for pin in packaged("paper")["pinned_models"])
        return hub_file(name, _WEIGHTS, pins.get(name, "main"), reporter)
    return Path(name, _WEIGHTS) if Path(name).is_dir() else Path(name)


def _renamed(key: str) -> str:
    for pattern, replacement in _RENAMED:
        key = re.sub(pattern, replacement, key)
    return key


def _is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name))


def _remedy() -> str:
    return f"Name facebook/sam-vit-base, -large or -huge, a .pth checkpoint, or a folder with {_WEIGHTS}."
