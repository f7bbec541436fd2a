"""Named arrays in one checksummed `.npz` file, with no pickle."""

import io
import threading
import zipfile
import zlib
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from opencity.errors import OpenCityError
from opencity.io.outputs import atomic_write

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)
_HEADER_START = 10
_parsing = threading.Lock()
"""NumPy reads a header with `ast`, which early releases of Python 3.11 cannot run on two threads at once."""


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], uncompressed: Collection[str] = ()) -> None:
    """Write atomically. Arrays that hardly shrink read faster `uncompressed`."""
    with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_STORED if name in uncompressed else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), allow_pickle=False)


def load_arrays(path: Path, names: Collection[str]) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:  # np.load would trust a header before its checksum is known.
            return {name: _array(archive.read(f"{name}.npy")) for name in names}
    except (OSError, *_DAMAGE) as error:
        raise damaged(path, error) from error


def _array(content: bytes) -> np.ndarray:
    start = content.index(b"\n", _HEADER_START) + 1
    shape, is_by_column, kind = _header(content[:start])
    return (
        np.frombuffer(content, kind, offset=start).reshape(shape, order="F" if is_by_column else "C").copy()
    )


@lru_cache(4096)
def _header(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parsing a header takes longer than reading a view's array, and most headers come again."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    with _parsing:
        return np.lib.format.read_array_header_1_0(file)


def is_whole(path: Path) -> bool:
    """Return whether the file exists and every checksum holds."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, *_DAMAGE):
        return False


def damaged(path: Path, detail: object) -> OpenCityError:
    return OpenCityError(
        path,
        f"this file of the cloud is missing or damaged ({detail})",
        "Run the same build again: it repairs the cloud and keeps what is whole.",
    )
