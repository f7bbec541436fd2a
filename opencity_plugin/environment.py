"""The environment of a child process: the user's, less all that points into QGIS."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# With these, another Python would load QGIS's standard library, native libraries or CRS database.
QGIS_PREFIXES = (
    "PYTHON",
    "__PYVENV",
    "VIRTUAL_ENV",
    "CONDA",
    "PROJ_",
    "GDAL_",
    "CPL_",
    "OGR_",
    "GEOTIFF_",
    "PDAL_",
    "QT_",
    "QGIS_",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_",
    "MPLBACKEND",
)

# OSGeo4W points these at its own files, and its list of certificates would hide a company's.
SEARCH_PATHS = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


@dataclass(frozen=True)
class Host:
    """What has to be known of the running QGIS to start other programs."""

    prefix: Path
    programs: Path
    """This folder holds QGIS's own program."""
    proxy_variables: Callable[[], dict[str, str]]

    def isolated(self) -> dict[str, str]:
        """Return the environment with QGIS's proxy, and UTF-8 whatever the console's code page."""
        kept = {name: it for name, it in os.environ.items() if not name.upper().startswith(QGIS_PREFIXES)}
        for name in SEARCH_PATHS:
            entries = [it for it in kept.pop(name, "").split(os.pathsep) if it and not self.contains(it)]
            if entries:
                kept[name] = os.pathsep.join(entries)
        own = {"PYTHONUTF8": "1", "PYTHONNOUSERSITE": "1", "PYTHONSAFEPATH": "1"}
        return kept | self.proxy_variables() | own

    def contains(self, path: Path | str) -> bool:
        """Return whether `path` belongs to a self-contained QGIS: OSGeo4W's, or the app on macOS.

        The prefix is a folder in the app in some releases, and the app itself in others.
        """
        bundles = [str(folder) for folder in (self.prefix, *self.prefix.parents) if folder.suffix == ".app"]
        roots = filter(None, [os.environ.get("OSGEO4W_ROOT"), *bundles])
        return any(_real(path).is_relative_to(_real(root)) for root in roots)

    def python(self) -> Path | None:
        """Return QGIS's Python, which is not `sys.executable`: that is QGIS itself on Windows and macOS."""
        base = Path(sys.base_prefix)
        name = "python{}.{}".format(*sys.version_info)
        places = (
            base / "python.exe",
            base / "bin" / name,
            self.programs / "bin" / name,
            self.programs / name,
        )
        return next((place for place in places if place.is_file()), None)


def _real(path: Path | str) -> Path:
    """On Windows, resolving a folder of the PATH fails where its drive is locked or its server is away."""
    try:
        return Path(os.path.realpath(path))
    except OSError:
        return Path(path)


def without_secrets(text: str) -> str:
    """`text` with no user name or password left in any address."""
    return re.sub(r"(?<=://)[^/\s]+@", "***@", text)
