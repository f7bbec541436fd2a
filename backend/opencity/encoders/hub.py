"""Whole files from the model hub. The network is used only for a file that is not on this machine yet."""

import json
import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from opencity.errors import OpenCityError
from opencity.reporting import Reporter

_SECONDS_BETWEEN_LINES = 5


def hub_file(repository: str, name: str, revision: str, reporter: Reporter) -> Path:
    """Return the path of a repository's file.

    Its folder is named after the commit that `revision` stands for.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, name, revision=revision)
        if not isinstance(cached, str):
            reporter.info(f"Downloading {name} of {repository}. This happens once.")
        elif is_complete(Path(cached)):
            return Path(cached)
        else:
            reporter.info(f"{cached} is cut off, and is downloaded again.")
        again = isinstance(cached, str)
        return Path(
            hf_hub_download(
                repository, name, revision=revision, force_download=again, tqdm_class=_bar(reporter)
            )
        )
    except Exception as error:  # The hub's client raises those of its HTTP and storage libraries too.
        raise OpenCityError(
            repository,
            f"{name} could not be fetched from the model hub ({str(error).strip().splitlines()[0]})",
            "Check the name, the connection and the free disk space, or name a folder that holds the model.",
        ) from error


def _bar(reporter: Reporter) -> Any:
    class Bar(tqdm):
        """Draws nothing, and reports a long download every few seconds as a line of the log."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), disable=True)
            self._said = time.monotonic()

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total and time.monotonic() - self._said >= _SECONDS_BETWEEN_LINES:
                self._said = time.monotonic()
                reporter.info(f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB")

    return Bar


_LARGEST_PARSED = 1 << 20


def is_complete(path: Path) -> bool:
    """Return False for a file that is missing or cut off. One that may not be read raises `OSError`."""
    try:
        return _CHECKS.get(path.suffix, Path.exists)(path)
    except (FileNotFoundError, ValueError, EOFError):
        return False


def _json(path: Path) -> bool:
    if path.stat().st_size > _LARGEST_PARSED:
        return _tail(path).endswith(b"}")
    return json.loads(path.read_bytes()) is not None


def _graph(path: Path) -> bool:
    return _tail(path).endswith(b"</net>")


def _weights(path: Path) -> bool:
    """OpenVINO's graph gives the place of each constant in the file of weights beside it."""
    spans = re.findall(rb'offset="(\d+)" size="(\d+)"', path.with_suffix(".xml").read_bytes())
    return path.stat().st_size >= max(int(offset) + int(size) for offset, size in spans)


def _array(path: Path) -> bool:
    """The size is compared with the header's, since Windows reports a short mapping as a lack of memory."""
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        shape, _, kind = np.lib.format.read_array_header_1_0(file)
        return path.stat().st_size >= file.tell() + math.prod(shape) * kind.itemsize


def _database(path: Path) -> bool:
    """SQLite's header has the size of a page at byte 16, and the number of pages at byte 28."""
    with path.open("rb") as file:
        header = file.read(100)
    size = int.from_bytes(header[16:18]) * int.from_bytes(header[28:32])
    return path.stat().st_size >= size > 0


def _tensors(path: Path) -> bool:
    """A safetensors file has the length of its header, the header with each tensor's place, and the data."""
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(length, size)))
    ends = [tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__"]
    return size >= 8 + length + max(ends)


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 64, 0))
        return file.read().rstrip()


_CHECKS: dict[str, Callable[[Path], bool]] = {
    ".json": _json,
    ".xml": _graph,
    ".bin": _weights,
    ".npy": _array,
    ".sqlite": _database,
    ".safetensors": _tensors,
}
