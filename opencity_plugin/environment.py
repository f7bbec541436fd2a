"""The environment of a child process: the user's, less all that points into QGIS."""

from __future__ import annotations

import os
import re
from pathlib import Path

from qgis.core import QgsApplication

from .proxy import proxy_variables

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


def isolated() -> dict[str, str]:
    """Return the environment with QGIS's proxy, and UTF-8 whatever the console's code page."""
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(QGIS_PREFIXES)}
    for name in SEARCH_PATHS:
        entries = [
            entry for entry in kept.pop(name, "").split(os.pathsep) if entry and not inside_qgis(entry)
        ]
        if entries:
            kept[name] = os.pathsep.join(entries)
    return kept | proxy_variables() | {"PYTHONUTF8": "1", "PYTHONNOUSERSITE": "1", "PYTHONSAFEPATH": "1"}


def inside_qgis(path: Path | str) -> bool:
    """Return whether `path` belongs to a self-contained QGIS: OSGeo4W's on Windows, or the app on macOS."""
    bundles = [folder for folder in Path(QgsApplication.prefixPath()).parents if folder.suffix == ".app"]
    roots = filter(None, [os.environ.get("OSGEO4W_ROOT"), *bundles])
    return any(Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)) for root in roots)


def without_secrets(text: str) -> str:
    """`text` with no user name or password left in any address."""
    return re.sub(r"(?<=://)[^/\s]+@", "***@", text)
