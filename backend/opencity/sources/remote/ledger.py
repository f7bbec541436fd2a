"""The list of all that a cloud was built from at a URL, by which a change on the server is noticed.

A source on disk has one fingerprint of all its bytes. Of one at a URL only a part is ever fetched, and a
later run may fetch more, so each file has a line: a digest of its name, and one of its content.
"""

import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from opencity.errors import OpenCityError
from opencity.io.outputs import writing

NAME = "fetched.txt"


class Ledger:
    """Lines are only ever added, so a cancelled build and a cluster's workers lose none."""

    def __init__(self, folder: Path, grows: bool) -> None:
        self._path = folder / NAME
        self._grows = grows
        self._lock = threading.Lock()
        self.versions: dict[str, str] = {}
        with suppress(OSError):
            lines = (line.split() for line in self._path.read_text("ascii", "replace").splitlines())
            self.versions = {line[0]: line[1] for line in lines if len(line) == 3 and line[2] == "."}

    def hold(self, found: Mapping[str, tuple[str, str]]) -> None:
        """Refuse files that are not as listed, and list the new ones. Each has a version and a subject."""
        with self._lock:
            for key, (version, subject) in found.items():
                if self.versions.get(key, version) != version:
                    raise OpenCityError(
                        subject,
                        "has changed since the cloud was built from it",
                        "Build a new cloud, or build this one again with --overwrite.",
                    )
            new = {key: version for key, (version, _) in found.items() if key not in self.versions}
            if new and self._grows:
                self._add(new)

    def _add(self, versions: dict[str, str]) -> None:
        """The full stop tells a whole line from one that a crash has cut off."""
        with writing(self._path):
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                file.write("".join(f"\n{key} {version} ." for key, version in versions.items()).encode())
        self.versions |= versions
