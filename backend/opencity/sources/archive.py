"""Zip archives, read in place: nothing is ever unpacked to disk."""

import os
import re
import zipfile
from pathlib import Path
from typing import IO, Generic, TypeVar

from opencity.errors import OpenCityError
from opencity.sources import limits

T = TypeVar("T")
Default = TypeVar("Default")

UTF8_NAME = 0x800
SMALL_BYTES = 64_000_000
"""Below this a member may be packed as tightly as it likes, as a blank image is."""


class ByPath(Generic[T]):
    """Values by path. The paths are kept as text, since a package of a city holds a million of them."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}

    def __contains__(self, path: Path | str) -> bool:
        return os.path.normcase(path) in self._values

    def __getitem__(self, path: Path | str) -> T:
        return self._values[os.path.normcase(path)]

    def __setitem__(self, path: Path | str, value: T) -> None:
        self._values[os.path.normcase(path)] = value

    def get(self, path: Path | str, default: Default) -> T | Default:
        return self._values.get(os.path.normcase(path), default)


class Archive:
    """Members are addressed as if the archive were a folder: `city.zip/Data/tile.obj`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with limits.reading(path), limits.decoding("its directory", NotImplementedError, ValueError):
            self._zip = zipfile.ZipFile(path)
        limits.FILES.check(len(self._zip.filelist), path)
        self.members = ByPath[zipfile.ZipInfo]()
        self.folders = ByPath[list[str]]()
        self.folders[path] = []
        self.stored_names: dict[Path, bytes] = {}
        """The bytes of names that are not marked as UTF-8. Their paths show them in code page 437."""
        for member in self._zip.filelist:
            self._add(member)
        unpacked = sum(member.file_size for member in self._zip.filelist)
        _check_ratio(unpacked, path.stat().st_size, path)

    def open(self, path: Path) -> IO[bytes]:
        member = self.members[path]
        _check_ratio(member.file_size, member.compress_size, path)
        if member.flag_bits & 0x61 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise OpenCityError(
                self.path, "is encrypted, or packed by a method other than Deflate", "Unpack it first."
            )
        with limits.decoding("its header", ValueError):
            return self._zip.open(member)

    def _add(self, member: zipfile.ZipInfo) -> None:
        names = [name for name in member.filename.replace("\\", "/").split("/") if name not in ("", ".")]
        if ".." in names or (names and re.match("[A-Za-z]:", names[0])):
            raise OpenCityError(
                self.path, f"holds {member.filename!r}, which points outside it", "Ask for a sound archive."
            )
        limits.DEPTH.check(len(names), self.path)
        if not names or member.filename.endswith(("/", "\\")):
            return
        path = os.sep.join([str(self.path), *names])  # noqa: PTH118
        self._list(path)
        self.members[path] = member
        if not member.filename.isascii() and not member.flag_bits & UTF8_NAME:
            for depth, name in enumerate(names, 1):
                if not name.isascii():
                    self.stored_names[self.path.joinpath(*names[:depth])] = name.encode("cp437", "replace")

    def _list(self, path: str) -> None:
        """Enter a path in its folder, and that in the one above, unless they are known."""
        if path in self.members or path in self.folders:
            return
        folder, _, name = path.rpartition(os.sep)
        if folder not in self.folders:
            self._list(folder)
            self.folders[folder] = []
        self.folders[folder].append(name)


def _check_ratio(unpacked: int, packed: int, subject: Path) -> None:
    if unpacked > SMALL_BYTES:
        limits.PACKING_RATIO.check(unpacked / max(packed, 1), subject)
