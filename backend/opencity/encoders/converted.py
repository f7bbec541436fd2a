"""The cache of converted towers. It repairs itself: what is cut off is converted again."""

import os
import shutil
import subprocess  # nosec B404
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from opencity.encoders.hub import is_complete
from opencity.encoders.models import CONFIG, TOKENIZER_CONFIG, Model, model_folder
from opencity.encoders.tokenizer import TOKENIZER_FILES
from opencity.errors import OpenCityError
from opencity.io.outputs import check_folder, writing
from opencity.io.renaming import rename, when_released
from opencity.reporting import Reporter
from opencity.resources import cache_folder

_RECIPES = {"text": 1, "tokens": 2, "whole": 1}
"""Raise a tower's number when conversion changes what it writes."""
_GRAPH = "graph.xml", "graph.bin"
_FILES = {
    "text": (*_GRAPH, "table.npy", CONFIG, TOKENIZER_CONFIG, *TOKENIZER_FILES),
    "tokens": _GRAPH,
    "whole": _GRAPH,
}
_UNFINISHED = "tmp"
"""It says how the name of a conversion's folder starts until it is done."""


def converted(model: Model, tower: str, reporter: Reporter) -> Path:
    """Return the folder of a tower in OpenVINO's format, converted now if it is new or incomplete."""
    target = _target(cache_folder("models") / model.id, tower)
    _clear_abandoned(target.parent.parent)
    if _lacking(target, tower):
        check_folder(target.parent, target)
        with _lock(target):
            if lacking := _lacking(target, tower):
                if target.is_dir():
                    reporter.info(f"{lacking} is missing or cut off, and is made again.")
                _convert(model, tower, target, reporter)
    return target


def _target(folder: Path, tower: str) -> Path:
    return folder / f"{tower}-v{_RECIPES[tower]}"


def _lock(target: Path) -> FileLock:
    """A process holds it while it converts, and the system releases it if that process is killed."""
    return FileLock(target.with_suffix(".lock"))


def _lacking(target: Path, tower: str) -> Path | None:
    try:
        return next((target / name for name in _FILES[tower] if not is_complete(target / name)), None)
    except OSError as error:
        remedy = "Allow it to be read, or let OPENCITY_CACHE name a folder of your own."
        raise OpenCityError(target, f"cannot be read ({error.strerror})", remedy) from error


def _clear_abandoned(models: Path) -> None:
    """Remove what killed conversions left, except of a model that some process is converting now."""
    for unfinished in list(models.glob(f"*/{_UNFINISHED}*")):
        with suppress(OSError), ExitStack() as locks:  # A lock that is held raises TimeoutError.
            for tower in _FILES:
                locks.enter_context(_lock(_target(unfinished.parent, tower)).acquire(blocking=False))
            shutil.rmtree(unfinished)


def _convert(model: Model, tower: str, target: Path, reporter: Reporter) -> None:
    folder = model_folder(model, reporter)
    reporter.info(f"Converting {model.name} ({tower}) for this CPU. This happens once.")
    made = target.with_name(f"{_UNFINISHED}-{target.name}")
    try:
        with writing(target):
            shutil.rmtree(made, ignore_errors=True)
            made.mkdir()
            _run_conversion(model, folder, tower, made)
            for name in _FILES[tower]:
                with when_released((made / name).open, "r+b") as file:
                    os.fsync(file.fileno())
            if target.is_dir():
                shutil.rmtree(target)
            rename(made, target)
    finally:
        shutil.rmtree(made, ignore_errors=True)


def _run_conversion(model: Model, folder: Path, tower: str, made: Path) -> None:
    """The child is told this process's number, and stops when it is gone."""
    arguments = [folder, tower, made, os.getpid()]
    run = subprocess.run(  # nosec B603
        [sys.executable, "-P", "-m", "opencity.encoders.conversion", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if run.returncode:
        cause = run.stderr.strip().rpartition("\n")[2] or f"exit status {run.returncode}"
    elif lacking := _lacking(made, tower):
        cause = f"{lacking.name} was not written in full"
    else:
        return
    remedy = f"Check that 4 GB of memory and 1 GB in {made.parent} are free, or choose another model."
    raise OpenCityError(model.name, f"the model could not be converted: {cause}", remedy)
