"""Writing results so that a failed run never spoils an earlier one."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from opencity.errors import OpenCityError

PathLike = str | os.PathLike[str]

SCRATCH_PREFIX = ".opencity-writing-"


def check_output(
    path: PathLike, suffixes: Collection[str] = (), inputs: Collection[PathLike | None] = ()
) -> Path:
    """Fail now, before the long work, if the file `path` cannot be written or is one of `inputs`."""
    path = Path(path).absolute()
    if suffixes and path.suffix.lower() not in suffixes:
        raise OpenCityError(
            path, "this file type is not written", f"End the name in {' or '.join(suffixes)}."
        )
    check_folder(path.parent, path)
    if path.is_dir():
        raise OpenCityError(path, "this is a folder", "Name a file.")
    if path.exists() and any(given and Path(given).exists() and path.samefile(given) for given in inputs):
        raise OpenCityError(path, "the output would replace an input", "Choose another name.")
    return path


def check_folder(folder: Path, subject: Path) -> None:
    """Create `folder` if need be, and prove that it takes files. An error names `subject`."""
    with writing(subject):
        folder.mkdir(parents=True, exist_ok=True)
        Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=folder)).rmdir()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder in `parent`, and remove it afterwards.

    `tempfile` is avoided: on Windows it retries a read-only folder for hours, and it makes folders that only
    their owner may open, which the files moved out of them inherit.
    """
    folder = parent / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name. On success it, and any sidecar beside it, moves into place."""
    with writing(path), tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        written = sorted(Path(scratch).iterdir(), key=lambda file: file.name != path.name)
        for file in written:
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())
        for file in written:
            file.replace(path.with_name(file.name))


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def writing(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turn the system's refusal to write, and a library's errors `also`, into advice about `path`."""
    refusals: tuple[type[Exception], ...] = (OSError, *also)
    try:
        yield
    except refusals as error:
        raise OpenCityError(
            path,
            f"cannot be written ({getattr(error, 'strerror', None) or error})",
            "Choose a folder that you may write to and that has free space, "
            "and close the file if another program has it open.",
        ) from error
