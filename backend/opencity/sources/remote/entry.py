"""A file at a URL, which readers use as they do one on disk."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, ClassVar, cast
from urllib.parse import unquote

from opencity.errors import OpenCityError
from opencity.sources.files import Entry, printable
from opencity.sources.remote.connection import resolved
from opencity.sources.remote.ranges import RangedFile, RangeStream
from opencity.sources.remote.site import ABSENT, Site


@dataclass(frozen=True, kw_only=True)
class RemoteEntry(Entry):
    """`path` serves only for its name and suffix. Nothing is fetched until its size or content is needed."""

    is_remote: ClassVar[bool] = True
    site: Site = field(repr=False)
    target: str = field(repr=False)
    """This is the URL's path, with any query that its reference had."""
    ranges: RangedFile | None = field(default=None, repr=False)
    """It is there for a file that is read in pieces."""

    @staticmethod
    def at(site: Site, target: str, ranges: RangedFile | None = None) -> "RemoteEntry":
        path = Path(printable(unquote(target.partition("?")[0])).replace("\0", ""))
        return RemoteEntry(path, site=site, target=target, ranges=ranges)

    def __str__(self) -> str:
        return self.site.origin + printable(self.target.partition("?")[0])

    @property
    def parent(self) -> "RemoteEntry":
        return self.at(self.site, self.target.partition("?")[0].rpartition("/")[0] or "/")

    @property
    def on_disk(self) -> Path:
        return self.site.cache.folder

    @property
    def size(self) -> int:
        if self.data is not None:
            return len(self.data)
        if self.ranges:
            return self.ranges.size or 0
        if not self.is_file():
            raise not_found(self)
        return self.site.known(self.target).size

    @property
    def version(self) -> str:
        return self.ranges.version if self.ranges else self.site.known(self.target).version

    @property
    def stamp(self) -> str:
        return f"{self}|{self.version}"

    def is_file(self) -> bool:
        return self.version != ABSENT

    def is_folder(self) -> bool:
        return False

    def children(self) -> list[Entry]:
        return []

    def expect(self) -> None:
        if self.data is None:
            self.site.expect(self.target)

    def open(self) -> IO[bytes]:
        if self.ranges:
            return cast(IO[bytes], RangeStream(self.ranges))
        content = self.site.content(self.target) if self.data is None else self.data
        if content is None:
            raise not_found(self)
        return io.BytesIO(content)

    def find(self, reference: str) -> "RemoteEntry | None":
        """Return the file that `reference`, a URI, leads to. That takes a request."""
        file = self.link(reference)
        return file if file.is_file() else None

    def link(self, reference: str) -> "RemoteEntry":
        """Return the entry that `reference` leads to, with no request for it."""
        return self._from(self.site.known(self.target).path, reference)

    def name_of(self, reference: str) -> str:
        return str(self.link(reference))

    def below(self, name: str) -> "RemoteEntry":
        """Return the resource `name` of a service, whose own URL is this one's. That takes no request."""
        return self._from(self.target.partition("?")[0].rstrip("/") + "/", name)

    def _from(self, base: str, reference: str) -> "RemoteEntry":
        return self.at(self.site, resolved(self.site.origin, base, reference, self, "refers to"))


def not_found(file: Entry) -> OpenCityError:
    return OpenCityError(file, "the server has no such file (404 Not Found)", "Check the address.")
