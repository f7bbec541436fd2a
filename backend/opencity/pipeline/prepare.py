"""Getting a model ready ahead of its first use."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from opencity.defaults import defaults
from opencity.features.converted import converted
from opencity.features.models import FILES, default_model, find_model
from opencity.features.text import embed_prompts
from opencity.outputs import PathLike, atomic, check_output
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.kinds import captions
from opencity.scoring.language import choose_language
from opencity.scoring.wording import wordings


@dataclass(frozen=True)
class Prepared:
    model: str
    folder: Path


def prepare(
    *, model: str | None = None, export: PathLike | None = None, reporter: Reporter | None = None
) -> Prepared:
    """Download and convert a model, so that later runs need no network.

    `export` also copies its files to a folder, which `model` accepts on a machine with no network.
    """
    reporter = reporter or TerminalReporter()
    found, folder = find_model(model or default_model(), reporter)
    if export:
        for name in FILES:
            with atomic(check_output(Path(export, name))) as scratch:
                shutil.copyfile(folder / name, scratch)
    if found.pools_regions:
        converted(found, "tokens", reporter)
    language = choose_language(None)
    groups = [wordings(word, language) for word in defaults("score")["background"]] + captions(language)
    embed_prompts(found, [text for group in groups for text in group], reporter)
    return Prepared(found.name, Path(export).absolute() if export else folder)
