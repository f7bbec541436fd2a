"""Which vision-language model is meant, and where its files are."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opencity.encoders.hub import is_complete
from opencity.errors import OpenCityError
from opencity.options import packaged
from opencity.reporting import Reporter

CONFIG = "open_clip_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
FILES = CONFIG, TOKENIZER, TOKENIZER_CONFIG, "open_clip_model.safetensors"


@dataclass(frozen=True)
class Model:
    name: str
    """It is a name on the hub, or a folder."""
    revision: str | None
    """This is the hub's commit; None for a folder."""
    id: str
    """It comes from the files' contents, so a copy of a model is the same model."""
    dimensions: int
    pixels: int
    """This is the image size that it was trained on."""
    pools_regions: bool
    """It says whether it has SigLIP's pooling head, which the default method needs."""


def default_model() -> str:
    """`OPENCITY_MODEL` names a copy of it on machines that cannot reach the hub."""
    return os.environ.get("OPENCITY_MODEL") or packaged("models")["default"]


def find_model(name: str, reporter: Reporter, revision: str | None = None) -> tuple[Model, Path]:
    """Return the model and the folder of its files. A hub model is downloaded if need be."""
    if Path(name).is_dir() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        folder = Path(name).absolute()
        return _describe(str(folder), None, folder), folder
    from opencity.encoders.hub import hub_file

    revision = revision or dict(pin.split("@") for pin in packaged("models")["pinned"]).get(name, "main")
    folder = hub_file(name, CONFIG, revision, reporter).parent
    for file in FILES:
        hub_file(name, file, folder.name, reporter)
    return _describe(name, folder.name, folder), folder


def model_folder(model: Model, reporter: Reporter) -> Path:
    """Return the files of a model that a cloud names.

    The default model stands in if it has the same contents.
    """
    default = default_model()
    gone = model.revision is None and not Path(model.name).is_dir()
    if (gone or Path(default).is_dir()) and (found := find_model(default, reporter))[0].id == model.id:
        return found[1]
    named, folder = find_model(model.name, reporter, model.revision)
    if named.id != model.id:
        raise OpenCityError(
            folder, "this is not the model that the cloud was built with", "Restore that model."
        )
    return folder


def read_config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / CONFIG).read_bytes())


def _describe(name: str, revision: str | None, folder: Path) -> Model:
    try:
        for file in FILES:
            if (folder / file).exists() and not is_complete(folder / file):
                raise OpenCityError(folder / file, "this file is cut off or damaged", "Copy it again.")
        config = read_config(folder)["model_cfg"]
        vision = config["vision_cfg"]
        pools = vision.get("timm_pool") == "map" and vision.get("timm_proj") in ("none", "", None)
        return Model(name, revision, _identity(folder), config["embed_dim"], int(vision["image_size"]), pools)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise OpenCityError(
            folder,
            f"this is not an open_clip model ({error})",
            f"Name a hub model such as {packaged('models')['default']}, or a folder with {', '.join(FILES)}.",
        ) from error


def _identity(folder: Path) -> str:
    """Return a digest of each file's size and of samples from all through it, as a whole gigabyte takes
    seconds.
    """
    identity = hashlib.sha256()
    for path in (folder / file for file in FILES):
        size = path.stat().st_size
        identity.update(str(size).encode())
        with path.open("rb") as file:
            for start in range(0, size, max(size // 256, 4096)):
                file.seek(start)
                identity.update(file.read(4096))
    return identity.hexdigest()[:16]
