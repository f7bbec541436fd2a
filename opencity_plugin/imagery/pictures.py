"""The folder that keeps a layer's pictures: a GeoTIFF for each block, and a record.

The backend reads it as a mosaic, and knows it by the record's identity (`sources/drawn.py`).
"""

from __future__ import annotations

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem

from ..lock import locked
from ..shared.errors import OpenCityError
from ..shared.io.outputs import SCRATCH_PREFIX, check_folder, write_text, writing
from ..translation import tr
from .grid import BLOCK, Grid, Window
from .picture import Picture

RECORD = "opencity-pictures.json"
_LOCK = ".lock"
_PICTURE = re.compile(r"-?\d+_-?\d+\.tif")


class Pictures:
    """A block that was read is a `.tif`, or an `.empty` if it has no imagery.

    A `.holes` beside it names the tiles that failed, where the user chose to go on without them.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.grid: Grid | None = None
        self._identity = secrets.token_hex(16)
        self._listed: list[str] = []
        self._load()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clear away what one that crashed was writing."""
        check_folder(self.folder, self.folder)
        refusal = OpenCityError(
            self.folder, tr("another run is writing these pictures"), tr("Wait for it to end, or cancel it.")
        )
        with locked(self.folder / _LOCK, refusal):
            for scratch in self.folder.glob(f"{SCRATCH_PREFIX}*"):
                shutil.rmtree(scratch, ignore_errors=True)
            self._load()
            yield

    def begin(self, grid: Grid) -> None:
        """Fix the grid, for this run and all later ones."""
        self.grid = grid
        self._save()

    def finish(self) -> None:
        """List the pictures, so that the backend misses one that is lost."""
        self._listed = sorted(path.name for path in self.folder.iterdir() if _PICTURE.fullmatch(path.name))
        self._save()

    def has(self, block: Window, with_holes: bool = False) -> bool:
        is_read = self._file(block, "tif").exists() or self._file(block, "empty").exists()
        return is_read and (with_holes or not self._file(block, "holes").exists())

    def shows(self, block: Window) -> bool:
        return self._file(block, "tif").exists()

    def holes(self, block: Window) -> list[str]:
        path = self._file(block, "holes")
        return path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else []

    def forget(self, blocks: list[Window]) -> None:
        """Let blocks with no imagery be read again. With no picture at all, the grid is chosen anew."""
        with writing(self.folder):
            is_unused = not self._listed and not any(self.folder.glob("*.tif"))
            marks = [self._file(block, kind) for block in blocks for kind in ("empty", "holes")]
            for path in [*self.folder.glob("*.empty"), *marks, self.folder / RECORD] if is_unused else marks:
                path.unlink(missing_ok=True)

    def keep(self, picture: Picture, grid: Grid, crs: QgsCoordinateReferenceSystem, holes: list[str]) -> None:
        """Store a block. At no moment does one with holes pass for whole."""
        block = picture.window
        if holes:
            write_text(self._file(block, "holes"), "\n".join(holes))
        if trimmed := picture.trimmed():
            trimmed.write(self._file(block, "tif"), grid, crs)
        with writing(self.folder):
            if not trimmed:
                self._file(block, "empty").touch()
            self._file(block, "empty" if trimmed else "tif").unlink(missing_ok=True)
            if not holes:
                self._file(block, "holes").unlink(missing_ok=True)

    def _file(self, block: Window, kind: str) -> Path:
        return self.folder / f"{block.left // BLOCK}_{block.top // BLOCK}.{kind}"

    def _load(self) -> None:
        path = self.folder / RECORD
        if not path.exists() and not any(self.folder.glob("*.tif")):
            return
        try:
            record = json.loads(path.read_bytes())
            tile = int(record["grid"].pop("tile"))
            self.grid = Grid(**{name: float(value) for name, value in record["grid"].items()}, tile=tile)
            self._identity = str(record["identity"])
            self._listed = list(record["pictures"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            remedy = tr("Restore it from a copy, or delete its folder to have the layer read again.")
            raise OpenCityError(path, tr("this record is missing or damaged"), remedy) from error

    def _save(self) -> None:
        record = {
            "identity": self._identity,
            "grid": self.grid and asdict(self.grid),
            "pictures": self._listed,
        }
        write_text(self.folder / RECORD, json.dumps(record, indent=1))
