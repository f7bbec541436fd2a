"""Zip archives, read in place: nothing is ever unpacked to disk."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import IO

from opencity.errors import OpenCityError
from opencity.sources import limits

UTF8_NAME = 0x800
SMALL_BYTES = 64_000_000
"""Below this a member may be packed as tightly as it likes, as a blank image is."""


class Archive:
    """Members are addressed as if the archive were a folder: `city.zip/Data/tile.obj`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with limits.reading(path), limits.decoding("its directory", NotImplementedError, ValueError):
            self._zip = zipfile.ZipFile(path)
        limits.FILES.check(len(self._zip.filelist), path)
        self.members: dict[Path, zipfile.ZipInfo] = {}
        self.folders: dict[Path, set[str]] = defaultdict(set, {path: set()})
        self.stored_names: dict[Path, bytes] = {}
        """The bytes of names that are not marked as UTF-8. Their paths show them in code page 437."""
        for member in self._zip.filelist:
            self._add(member)
        unpacked = sum(member.file_size for member in self.members.values())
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
        folder = self.path
        for name in names:
            self.folders[folder].add(name)
            folder /= name
            if not name.isascii() and not member.flag_bits & UTF8_NAME:
                self.stored_names[folder] = name.encode("cp437", "replace")
        self.members[folder] = member


def _check_ratio(unpacked: int, packed: int, subject: Path) -> None:
    if unpacked > SMALL_BYTES:
        limits.PACKING_RATIO.check(unpacked / max(packed, 1), subject)
