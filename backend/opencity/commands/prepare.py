"""`prepare` gets a model ready ahead of its first use."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from opencity.commands import command
from opencity.encoders.converted import converted
from opencity.encoders.models import FILES, default_model, find_model
from opencity.encoders.text import embed_prompts
from opencity.io.outputs import PathLike, atomic_write, check_output
from opencity.options import packaged
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.contest import vocabulary_captions
from opencity.scoring.kinds import captions
from opencity.scoring.language import choose_language
from opencity.scoring.phrases import wordings


@dataclass(frozen=True)
class Prepared:
    model: str
    folder: Path


@command
def prepare(
    *, model: str | None = None, export: PathLike | None = None, reporter: Reporter = PROGRESS_BAR
) -> Prepared:
    """Download and convert a model, so that later runs need no network.

    Example:
        >>> opencity.prepare().model
        'timm/ViT-B-16-SigLIP2'
    """
    found, folder = find_model(model or default_model(), reporter)
    if export:
        for name in FILES:
            with atomic_write(check_output(Path(export, name))) as scratch:
                shutil.copyfile(folder / name, scratch)
    if found.pools_regions:
        converted(found, "tokens", reporter)
    language = choose_language(None)
    groups = [wordings(word, language) for word in packaged("vocabulary")["background"]] + captions(language)
    embed_prompts(found, [text for group in [*groups, vocabulary_captions()] for text in group], reporter)
    return Prepared(found.name, Path(export).absolute() if export else folder)
