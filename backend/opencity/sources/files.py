"""Files on disk or in an archive, and the names by which they refer to each other."""

import io
import mmap
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, ClassVar
from urllib.parse import unquote

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.archive import Archive
from opencity.sources.file_times import file_times
from opencity.sources.spellings import Spellings, as_bytes, is_undecoded


@dataclass(frozen=True)
class Entry:
    """A file or folder: on disk, in `archive`, or held in `data` by the file that refers to it."""

    is_remote: ClassVar[bool] = False
    path: Path
    archive: Archive | None = None
    data: bytes | None = field(default=None, repr=False)
    encoding: str | None = None
    """The encoding of names that are not UTF-8, in this file and in those that it leads to."""

    def __str__(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def parent(self) -> "Entry":
        leaves_archive = self.archive is not None and self.path == self.archive.path
        return Entry(self.path.parent, None if leaves_archive else self.archive, encoding=self.encoding)

    @property
    def on_disk(self) -> Path:
        """Return the file itself, or the archive that holds it."""
        return self.archive.path if self.archive else self.path

    @property
    def size(self) -> int:
        if self.data is not None:
            return len(self.data)
        return self.archive.members[self.path].file_size if self.archive else self.path.stat().st_size

    @property
    def stamp(self) -> str:
        """It changes when the file is written or moved."""
        if self.archive:
            return f"{self.path}|{self.size}|{self.archive.members[self.path].CRC}"
        written, changed = file_times(self.path)
        return f"{self.path}|{self.size}|{written}|{changed}"

    @property
    def version(self) -> str | None:
        """It stands for the content of a file at a URL, which is never read for a fingerprint."""
        return None

    def is_file(self) -> bool:
        # os.path, since a damaged name that is too long for the system makes pathlib raise.
        return self.path in self.archive.members if self.archive else os.path.isfile(self.path)  # noqa: PTH113

    def is_folder(self) -> bool:
        return self.path in self.archive.folders if self.archive else os.path.isdir(self.path)  # noqa: PTH112

    def children(self) -> list["Entry"]:
        """Return its entries by name, without what systems hide.

        Empty for a folder that may not be listed.
        """
        names: Iterable[str] = ()
        with suppress(OSError):
            names = self.archive.folders.get(self.path, []) if self.archive else os.listdir(self.path)  # noqa: PTH208
        return [self._child(name) for name in sorted(names) if not name.startswith((".", "__MACOSX"))]

    def expect(self) -> None:
        """Say that the file will soon be read. One at a URL is then fetched in the background."""

    def open(self) -> IO[bytes]:
        if self.data is not None:
            return io.BytesIO(self.data)
        return self.archive.open(self.path) if self.archive else self.path.open("rb")

    def read(self) -> memoryview:
        """Return the content, without any gzip wrapper.

        A file on disk is mapped, so only what is used is read.
        """
        with limits.reading(self):
            if self.size == 0:
                raise OpenCityError(self, "is empty", "Copy or export it again.")
            if self.archive:
                limits.UNPACKED_BYTES.check(self.size, self)
            with self.open() as stream:
                on_disk = self.archive is None and self.data is None and not self.is_remote
                content = memoryview(
                    mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if on_disk else stream.read()
                )
            return _gunzip(content, self) if content[:2] == b"\x1f\x8b" else content

    def find(self, reference: str) -> "Entry | None":
        """Return the file that this one calls `reference`, whatever its slashes, letter case and code
        page.
        """
        if re.match(r"[a-z][a-z0-9+.-]+://", reference, re.IGNORECASE) and reference[:5].lower() != "file:":
            raise OpenCityError(
                self,
                f"refers to {_shown(reference)}, and no URL is ever fetched for a file on disk",
                "Use a copy of the data set that has all its files on disk, or give that URL as the source.",
            )
        found = self._followed(reference)
        if found is None and self.encoding:
            return self._followed(as_bytes(reference).decode(self.encoding, "replace"))
        return found

    def link(self, uri: str) -> "Entry | None":
        """Return the file that `uri` leads to. At a URL it may prove missing only when it is read."""
        return self.find(uri_path(uri)) or self.find(uri)

    def name_of(self, reference: str) -> str:
        """Return what a message calls a missing file that this one refers to."""
        return f"{self.path.parent}{os.sep}{printable(reference)}"

    def _followed(self, reference: str) -> "Entry | None":
        here: Entry | None = self.parent
        for name in re.split(r"[\\/]+", reference):
            if here is None or re.match("[A-Za-z]:|file:", name):
                return None
            if name not in ("", "."):
                here = here.parent if name == ".." else here._named(name)
        return here if here and here.is_file() else None

    def _child(self, name: str) -> "Entry":
        return Entry(self.path / name, self.archive, encoding=self.encoding)

    def _named(self, name: str) -> "Entry | None":
        exact = self._child(name)
        if exact.is_file() or exact.is_folder():
            return exact
        if not self.is_folder():
            return None
        matches = _spellings(self, 0 if self.archive else self.path.stat().st_mtime_ns).matches(name)
        if len(matches) > 1:
            raise _ambiguous(self, f"the name {printable(name)} fits both {matches[0]} and {matches[1]}")
        return self._child(matches[0]) if matches else None


class References:
    """Finds the textures, materials and buffers of one mesh file, and remembers what was asked for."""

    def __init__(self, file: Entry) -> None:
        self.file = file
        self.asked: dict[str, Entry | None] = {}
        self._undecoded: dict[Entry, str] = {}

    def find(self, reference: str) -> Entry | None:
        """A path from the maker's machine is tried by its last folder and name, by its name, and as it is."""
        if reference not in self.asked and self.file.is_remote:  # It may never lead to a file on disk.
            self.asked[reference] = self.file.find(reference)
        if reference not in self.asked:
            names = re.split(r"[\\/]+", reference)
            tries = dict.fromkeys([reference, "/".join(names[-2:]), names[-1]])
            found = next(filter(None, map(self.file.find, tries)), None) or local_file(reference)
            if found and is_undecoded(names[-1]) and not self.file.encoding:
                self._check_sole_name(found, names[-1].lower())
            self.asked[reference] = found
        return self.asked[reference]

    def find_uri(self, uri: str) -> Entry | None:
        """Not all makers escape a `%` or `?` in a name, so the URI is also tried as it stands."""
        path = uri if self.file.is_remote else uri_path(uri)
        return self.find(uri if path != uri and not self.file.find(path) and self.file.find(uri) else path)

    def _check_sole_name(self, found: Entry, name: str) -> None:
        """Wildcards must not let one texture stand in for another that is missing."""
        if self._undecoded.setdefault(found, name) != name:
            raise _ambiguous(self.file, f"two of the names in it fit {found.path.name}")

    @property
    def files(self) -> list[Entry]:
        return [file for file in self.asked.values() if file]

    @property
    def missing(self) -> list[str]:
        return [self.file.name_of(name) for name, found in self.asked.items() if found is None]


def local_file(reference: str) -> Entry | None:
    """Return the file at an absolute path, unless that names a server, which even a look would contact."""
    on_server = re.match(r"[\\/]{2}", reference)
    file = Entry(Path(reference))
    return file if not on_server and file.path.is_absolute() and file.is_file() else None


def _shown(url: str) -> str:
    """Return a URL without its user part and query, which may be secret."""
    return re.sub("//[^/]*@", "//", url).partition("?")[0][:200]


def uri_path(uri: str) -> str:
    return unquote(re.split("[?#]", uri)[0], errors="surrogateescape")


def with_encoding(file: Entry, encoding: str | None) -> Entry:
    try:
        b"a".decode(encoding or "utf-8")
    except (LookupError, UnicodeError) as error:
        raise OpenCityError(
            "--encoding", f"{encoding!r} is no encoding of file names", "Name a code page, such as cp1252."
        ) from error
    return replace(file, encoding=encoding)


def _ambiguous(subject: Entry, cause: str) -> OpenCityError:
    return OpenCityError(
        subject,
        f"{cause}, since its encoding is not stated",
        "Give the code page of the maker's computer with --encoding, such as cp1252, cp1251 or gbk.",
    )


def plain_text(data: bytes | memoryview) -> str:
    """Return the text of a file that people edit, and may save as UTF-16."""
    content = text(data).rstrip("\0\x1a")
    if "\0" in content:
        raise limits.DamageError("it is not plain text; if it is UTF-16, save it as UTF-8")
    return content


def text(data: bytes | memoryview) -> str:
    """Bytes that are not UTF-8 survive, so that `Entry.find` can match them to a name."""
    return str(data, "utf-8-sig", "surrogateescape")


def printable(name: str) -> str:
    return name.encode("utf-8", "replace").decode()[:300]


def blocks(file: Entry, size: int = 1 << 22) -> Iterator[bytes]:
    with limits.reading(file), file.open() as stream:
        while block := stream.read(size):
            yield block


def head_and_tail(file: Entry, unzip: bool = False) -> bytes:
    """The size and both ends of a file: enough to tell its kind, and one version of it from another."""
    with limits.reading(file), file.open() as stream:
        head = stream.read(1 << 16)
        if unzip and head[:2] == b"\x1f\x8b":
            return zlib.decompressobj(wbits=31).decompress(head, 1 << 20)
        stream.seek(max(file.size - (1 << 16), len(head)))
        return b"%d %b%b" % (file.size, head, stream.read())


def _gunzip(packed: memoryview, subject: Entry) -> memoryview:
    unpacker = zlib.decompressobj(wbits=31)
    room = max(len(packed) * limits.PACKING_RATIO.most, 1 << 24)
    content = unpacker.decompress(packed, min(room, limits.UNPACKED_BYTES.most) + 1)
    limits.UNPACKED_BYTES.check(len(content), subject)
    if len(content) > room:
        limits.PACKING_RATIO.check(len(content) / len(packed), subject)
    if not unpacker.eof:
        raise limits.DamageError("it is cut off")
    return memoryview(content)


@lru_cache(maxsize=64)
def _spellings(folder: Entry, _changed: int) -> Spellings:
    in_zip = folder.archive.stored_names if folder.archive else {}
    paths = (child.path for child in folder.children())
    return Spellings({path.name: in_zip.get(path) or as_bytes(path.name) for path in paths}, folder.encoding)
