"""The offline bundle: one zip with the packages, the model, uv and, if it could be had, a Python."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from ..child import check_cancel
from ..feedback import Failure, Feedback
from ..shared.io.outputs import atomic_write
from ..translation import tr
from .computer import Target
from .installation import release

MANIFEST = "opencity-bundle.json"
BLOCK_BYTES = 1 << 18


@dataclass(frozen=True)
class Manifest:
    release: str
    system: str
    python: str
    """This is the version that the packages are for, such as 3.12."""
    build: str


def write_bundle(path: Path, manifest: Manifest, parts: Mapping[str, Path], feedback: Feedback) -> None:
    """Each folder of `parts` goes in under its key. Nothing is compressed: most of it would not shrink."""
    files = {
        f"{part}/{file.relative_to(folder).as_posix()}": file
        for part, folder in parts.items()
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.relative_to(folder).parts
    }
    copier = _Copier(sum(file.stat().st_size for file in files.values()), feedback)
    with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(asdict(manifest)))
        for name, file in files.items():
            entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
            with file.open("rb") as source, archive.open(entry, "w") as target:
                copier.copy(source, target)


class Bundle:
    """A bundle that suits this plugin and this computer."""

    def __init__(self, path: Path, target: Target, feedback: Feedback) -> None:
        self.path = path
        with self._opened() as archive:
            self.manifest = Manifest(**json.loads(archive.read(MANIFEST)))
            self.bytes = sum(entry.file_size for entry in archive.infolist())
        self._copier = _Copier(self.bytes, feedback)
        if self.manifest.system != target.wheel_tag:
            raise self._refusal(
                tr("it is for {}, and this is {}").format(self.manifest.system, target.wheel_tag)
            )
        if self.manifest.release != release():
            raise self._refusal(tr("it is for another version of the plugin"))

    def extract(self, part: str, folder: Path) -> None:
        with self._opened() as archive:
            for entry in archive.infolist():
                top, _, name = entry.filename.partition("/")
                if top == part and not entry.is_dir():
                    self._extract_file(archive, entry, folder.resolve(), name)

    def _extract_file(
        self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: Path, name: str
    ) -> None:
        file = (folder / name).resolve()
        if not file.is_relative_to(folder):
            raise self._refusal(tr("{} would land outside the folder").format(entry.filename))
        file.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(entry) as source, file.open("wb") as target:
            self._copier.copy(source, target)
        if entry.external_attr >> 16 & 0o100:
            file.chmod(0o755)

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise self._refusal(tr("it is no OpenCity bundle, or was not copied whole")) from error

    def _refusal(self, cause: str) -> Failure:
        remedy = tr(
            "Write the bundle with this version of the plugin, on the same kind of computer, and copy it."
        )
        return Failure(f"{self.path}: {cause}. {remedy}")


class _Copier:
    """Copies in blocks, so that Cancel and the progress bar work in the middle of a gigabyte."""

    def __init__(self, total: int, feedback: Feedback) -> None:
        self.total = total
        self.feedback = feedback
        self.done = 0

    def copy(self, source: IO[bytes], target: IO[bytes]) -> None:
        while block := source.read(BLOCK_BYTES):
            check_cancel(self.feedback)
            self.done += target.write(block)
            self.feedback.setProgress(100 * self.done / self.total)
