"""Whether a model's file is all there. Each format says how long it is, so none is read in full."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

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
    return np.load(path, mmap_mode="r").size > 0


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
