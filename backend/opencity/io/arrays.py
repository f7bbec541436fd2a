"""Named arrays in one checksummed `.npz` file, with no pickle."""

import io
import threading
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from opencity.errors import OpenCityError
from opencity.io.outputs import atomic_write

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)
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
            members = {name: io.BytesIO(archive.read(f"{name}.npy")) for name in names}
        with _parsing:
            return {name: np.lib.format.read_array(member) for name, member in members.items()}
    except (OSError, *_DAMAGE) as error:
        raise damaged(path, error) from error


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
