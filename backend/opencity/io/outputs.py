"""Writing results so that a failed run never spoils an earlier one.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

from ..errors import OpenCityError
from .companions import stale
from .guard import is_linked, touched_by
from .renaming import rename, when_released
from .windows_paths import check_names, check_path

PathLike = Union[str, os.PathLike[str]]  # noqa: UP007

SCRATCH_PREFIX = ".opencity-writing-"
_SCRATCH_LENGTH = len(f"{SCRATCH_PREFIX}01234567/")
_LONGEST_SCRATCH_NAME = "raster.ovr.tmp"
"""GDAL makes this file on the way to a GeoTIFF."""
_SIGNED = (".tif", ".tiff", ".las", ".laz", ".html", ".htm")
_HEADER_BYTES = 1 << 16
SOFTWARE = "OpenCity"
"""Rasters and point files name their maker in their headers."""


@dataclass
class _Batch:
    paths: Collection[Path]
    scratch_folders: ExitStack
    written: dict[Path, Path] = field(default_factory=dict)
    """It maps each destination to the whole file that is waiting to move there."""


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


def as_path(path: PathLike | None) -> Path | None:
    """Return an optional path as an absolute one."""
    return Path(path).absolute() if path else None


def check_output(path: PathLike, suffixes: Collection[str] = ()) -> Path:
    """Fail now, before the long work, if the file `path` or a companion of it cannot be written."""
    path = Path(path).absolute()
    if suffixes and path.suffix.lower() not in suffixes:
        raise OpenCityError(
            path, "this file type is not written", f"End the name in {' or '.join(suffixes)}."
        )
    check_names(path)
    names = [_LONGEST_SCRATCH_NAME, *(file.name for file in touched_by(path))]
    check_path(path, _SCRATCH_LENGTH + max(map(len, names)) - len(path.name))
    check_folder(path.parent, path)
    for file in touched_by(path):
        with writing(file):
            if file.is_dir():
                raise OpenCityError(file, "this is a folder", "Name a file.")
            if file.exists():
                rename(file, file)  # This changes nothing, but Windows refuses it for a file that is open.
    return path


def check_folder(folder: Path, subject: Path) -> None:
    """Create `folder` if need be, and prove that it takes files. An error names `subject`."""
    with writing(subject):
        folder.mkdir(parents=True, exist_ok=True)
        _new_folder(folder).rmdir()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder in `parent`, and remove it afterwards, as far as files that are still open allow."""
    folder = _new_folder(parent)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name. On success it, and any file beside it, moves into place.

    The companions of an earlier result go. If any step fails, the earlier result stays as it was.
    """
    with ExitStack() as stack:
        batch = _batch.get()
        if batch is None or path not in batch.paths:
            batch = stack.enter_context(_new_batch([path]))
        stack.enter_context(writing(path))
        folder = batch.scratch_folders.enter_context(scratch_folder(path.parent))
        yield folder / path.name
        for file in sorted(folder.iterdir(), key=lambda file: file.name != path.name):
            if file.is_file():
                with when_released(file.open, "r+b") as handle:
                    os.fsync(handle.fileno())  # A network drive may admit only here that it is full.
            batch.written[path.with_name(file.name)] = file


@contextmanager
def together(paths: Collection[Path]) -> Iterator[None]:
    """Hold back what `atomic_write` writes to `paths` until the block ends, so that all are replaced
    or none.
    """
    with _new_batch(paths) as batch:
        token = _batch.set(batch)
        try:
            yield
        finally:
            _batch.reset(token)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


@contextmanager
def writing(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turn the system's refusal to write, and a library's errors `also`, into advice about `path`."""
    refusals: tuple[type[Exception], ...] = (OSError, *also)
    try:
        yield
    except refusals as error:
        raise not_written(path, getattr(error, "strerror", None) or error) from error


def not_written(path: Path, reason: object) -> OpenCityError:
    return OpenCityError(
        path,
        f"cannot be written ({reason})",
        "Choose a folder that you may write to and that has free space, "
        "and close the file if another program has it open.",
    )


def _new_folder(parent: Path) -> Path:
    """Make a folder without `tempfile`.

    On Windows that retries a read-only folder for hours, and it makes folders that only their owner may open,
    which the files moved out of them inherit.
    """
    folder = parent / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir()
    return folder


@contextmanager
def _new_batch(paths: Collection[Path]) -> Iterator[_Batch]:
    with ExitStack() as scratch_folders:
        batch = _Batch(paths, scratch_folders)
        yield batch
        _move_into_place(batch.written)


def _move_into_place(written: Mapping[Path, Path]) -> None:
    """One file is replaced in a single step. Of several, the earlier ones are first set aside."""
    earlier = dict.fromkeys(file for path in written for file in (path, *stale(path)))
    set_aside = []
    with ExitStack() as undo:
        for file in filter(os.path.lexists, earlier if len(earlier) > 1 else ()):
            with writing(file):
                if file.is_dir() and not file.is_symlink():
                    raise OpenCityError(file, "this is a folder", "Choose another name.")
                folder = _new_folder(file.parent)
                set_aside.append(folder)
                undo.callback(folder.rmdir)  # If the file cannot be put back, it is at least not deleted.
                undo.callback(rename, rename(file, folder / file.name), file)
        for path, file in written.items():
            with writing(path):
                rename(file, path)
                undo.callback(rename, path, file)
        undo.pop_all()
    for folder in set_aside:
        shutil.rmtree(folder, ignore_errors=True)


def is_free(output: Path) -> bool:
    """Return whether `output` is a folder, is new, or is a result that OpenCity has signed."""
    existing = [file for file in touched_by(output) if os.path.isfile(file)]  # noqa: PTH113
    if existing and output.suffix.lower() in _SIGNED and not any(map(is_linked, existing)):
        with suppress(OSError), output.open("rb") as file:
            return SOFTWARE.encode() in file.read(_HEADER_BYTES)
    return not existing
