"""Named arrays in one checksummed `.npz` file, with no pickle."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import deflate
import numpy as np

from opencity.errors import OpenCityError
from opencity.io.outputs import atomic_write

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, deflate.DeflateError, struct.error),
    *(EOFError, KeyError, TypeError, ValueError, NotImplementedError, RuntimeError),
)
_HEAD_BYTES = 1 << 18
"""So much of a file is read at once, which is all of a usual view."""
_MOST_SHRINKING = 1032
"""Deflate packs no tighter, so a damaged size cannot ask for all memory."""
_END_MARK = b"PK\5\6"
_END = struct.Struct("<4s6xHII2x")
"""The file's last record has its mark, and the directory's number of entries, length and place."""
_ENTRY = struct.Struct("<10xH4xIIIHHH8xI")
_LOCAL = struct.Struct("<26xHH")
"""A member's own header ends with the lengths of the name and the extra field that follow it."""
_ARRAY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '([<>|]\w+)', 'fortran_order': (\w+), 'shape': \(([\d, ]*)\), \} *\n",
    re.DOTALL,
)


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], uncompressed: Collection[str] = ()) -> None:
    """Write atomically. Arrays that hardly shrink read faster `uncompressed`."""
    with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w", compresslevel=4) as archive:
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_STORED if name in uncompressed else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), allow_pickle=False)


def load_arrays(path: Path, names: Collection[str]) -> dict[str, np.ndarray]:
    """Read some of a file's arrays, and test the checksum of each.

    A question opens tens of thousands of small files. `zipfile` and NumPy's header parser would spend most of
    that time in Python, where threads take turns, and libdeflate unpacks twice as fast as zlib.
    """
    try:
        with io.FileIO(path) as file:
            archive = _Archive(file)
            return {name: _array(archive.member(f"{name}.npy".encode())) for name in names}
    except (OSError, *_DAMAGE) as error:
        raise damaged(path, error) from error


class _Archive:
    """The members of a zip file of under 4 GB with no comment, by PKWARE's APPNOTE, section 4.3."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self._head = memoryview(file.read(_HEAD_BYTES))
        is_all_read = len(self._head) < _HEAD_BYTES and self._head[-_END.size :][:4] == _END_MARK
        self._size = len(self._head) if is_all_read else file.seek(0, io.SEEK_END)
        mark, count, length, start = _END.unpack(self._span(self._size - _END.size, _END.size))
        if mark != _END_MARK:
            raise ValueError("it is cut off, or no zip file")
        directory = bytes(self._span(start, length))
        self._members = {}
        place = 0
        for _ in range(count):
            method, checksum, packed, size, name, extra, comment, start = _ENTRY.unpack_from(directory, place)
            place += _ENTRY.size
            self._members[directory[place : place + name]] = start, method, packed, size, checksum
            place += name + extra + comment

    def member(self, name: bytes) -> bytearray:
        start, method, packed, size, checksum = self._members[name]
        start += _LOCAL.size + sum(_LOCAL.unpack(self._span(start, _LOCAL.size)))
        stored = self._span(start, packed)
        if method == zipfile.ZIP_STORED:
            content = bytearray(stored)
        else:
            content = deflate.deflate_decompress(stored, min(size, _MOST_SHRINKING * packed))
        if deflate.crc32(content) != checksum:
            raise ValueError(f"the checksum of {name.decode()} is wrong")
        return content

    def _span(self, start: int, length: int) -> memoryview | bytes:
        if not 0 <= start <= self._size - length:
            raise ValueError("it is cut off")
        if start + length <= len(self._head):
            return self._head[start : start + length]
        self._file.seek(start)
        content = self._file.read(length)
        while len(content) < length and (more := self._file.read(length - len(content))):
            content += more
        return content


def _array(content: bytearray) -> np.ndarray:
    if not (header := _ARRAY_HEADER.match(content)):
        raise ValueError("it holds no plain array")
    kind, is_by_column, sides = header.groups()
    shape = [int(side) for side in sides.split(b",") if side]
    cells = np.frombuffer(content, kind.decode(), offset=header.end())
    return cells.reshape(shape, order="F" if is_by_column == b"True" else "C")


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
