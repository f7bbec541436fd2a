"""Opening rasters so that they reach nothing but files on disk."""

import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry, head_and_tail
from opencity.sources.ortho.companions import sibling

INDIRECT_DRIVERS = {
    *("DAAS", "EEDA", "EEDAI", "HTTP", "NGW", "OGCAPI", "PLMOSAIC", "PLSCENES", "PostGISRaster"),
    *("DERIVED", "GDALG", "GTI", "KMLSUPEROVERLAY", "MAP", "MRF", "STACIT", "STACTA", "VRT"),
    *("WCS", "WMS", "WMTS"),
}
"""These read other data sets, which may be anywhere. A VRT is opened only once `vrt` has checked it."""

OFFLINE = {
    # A second line, for a reference that the checks here miss: no /vsicurl name passes, and curl
    # rejects this proxy before it connects.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "none://none",
    "GDAL_HTTPS_PROXY": "none://none",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",
}

BLOCK_PIXELS = limits.Limit(400_000_000, "pixels in one block of a raster", "Save it as a tiled GeoTIFF.")
END_MARKS = {"JPEG": b"\xff\xd9", "JP2OpenJPEG": b"\xff\xd9", "PNG": b"IEND"}

# Files are checked for a place explicitly, and `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)


def gdal_name(file: Entry) -> str:
    if file.archive is None:
        return str(file.path)
    # Without GDAL's braces round the archive, which a brace in its path would end.
    return f"/vsizip/{file.archive.path}/{file.path.relative_to(file.archive.path).as_posix()}"


@contextmanager
def opened(file: Entry, vrt: str | None = None, table: str | None = None) -> Iterator[DatasetReader]:
    """`vrt` is the checked XML to open in the file's place, and `table` one of its `tables`."""
    try:
        with rasterio.Env(**OFFLINE), _fetched(file) if file.is_remote else _on_disk(file, vrt) as dataset:
            if table is None:
                yield dataset
                return
            # A GeoPackage's table goes by an option, since a colon in the path would split its full name.
            name = dataset.name if dataset.driver == "GPKG" else tables(dataset)[table]
            options = {"TABLE": table} if dataset.driver == "GPKG" else {}
            with DatasetReader(name, driver=[dataset.driver], **options) as part:
                yield part
    except (RasterioError, UnicodeError) as error:
        if "not recognized as" in str(error):
            raise OpenCityError(
                file,
                "is not a mesh, tileset or raster of a kind that is read, or is damaged",
                "Choose 3D Tiles, OBJ, glTF, PLY, or a raster on disk such as a GeoTIFF.",
            ) from error
        raise OpenCityError(
            file,
            f"cannot be read as a raster ({str(error.__cause__ or error)[-200:]})",
            "Copy it again if it is damaged, or save it as a GeoTIFF in QGIS.",
        ) from error


def _on_disk(file: Entry, vrt: str | None) -> DatasetReader:
    return DatasetReader(vrt or gdal_name(file), driver=["VRT"] if vrt else _direct_drivers())


@contextmanager
def _fetched(file: Entry) -> Iterator[DatasetReader]:
    """GDAL gets the bytes from us, so it never learns the URL, and finds no file beside this one."""
    failures: list[BaseException] = []
    name = f"{uuid.uuid4().hex}.tif"

    def opener(path: str, mode: str = "rb") -> IO[bytes]:
        if path != name:
            raise FileNotFoundError(path)
        return _Guarded(file.open(), failures)  # type: ignore[return-value]

    try:
        with (
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"),
            rasterio.open(name, driver="GTiff", opener=opener) as dataset,
        ):
            yield dataset
    finally:
        if failures:
            raise failures[0] from None


class _Guarded:
    """It keeps a file object's error, which GDAL would drop, and take the bytes for blank."""

    def __init__(self, stream: IO[bytes], failures: list[BaseException]) -> None:
        self._stream = stream
        self._failures = failures
        self.seek = stream.seek
        self.tell = stream.tell
        self.close = stream.close

    def __enter__(self) -> "_Guarded":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def read(self, size: int = -1) -> bytes:
        try:
            return b"" if self._failures else self._stream.read(size)
        except BaseException as error:
            self._failures.append(error)
            return b""


def is_raster(file: Entry) -> bool:
    try:
        with opened(file):
            return True
    except OpenCityError:
        return False


def tables(dataset: DatasetReader) -> dict[str, str]:
    """Return GDAL's full name of each raster in a file of several, by the short name that QGIS uses."""
    names = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
    own = [name for name in names if dataset.name in name]
    return {name.replace(dataset.name, "").partition(":")[2].strip('":'): name for name in own}


@contextmanager
def warped(file: Entry, dataset: DatasetReader) -> Iterator[DatasetReader]:
    """Bring a raster that has only control points or RPCs onto a map grid, by the warp that QGIS shows."""
    crs = None if dataset.gcps[0] else "EPSG:4326"
    try:
        on_map = WarpedVRT(dataset, src_crs=crs, add_alpha=ColorInterp.alpha not in dataset.colorinterp)
    except CPLE_BaseError as error:
        remedy = "Georeference it in QGIS, with three or more points that are not on one line."
        raise OpenCityError(file, f"its control points do not place it ({error})", remedy) from error
    with on_map:
        yield on_map


def check_raster(file: Entry, dataset: DatasetReader) -> None:
    """Before any pixel is read: refuse what would lead GDAL elsewhere, and find a cut-off download."""
    _check_companions(file, dataset)
    BLOCK_PIXELS.check(max((rows * columns for rows, columns in dataset.block_shapes), default=0), file)
    if file.is_remote:
        return  # Its end may lie far from the area, and a block that is cut off fails when it is read.
    if dataset.driver == "GTiff":
        dataset.read(window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
    elif (mark := END_MARKS.get(dataset.driver)) and mark not in head_and_tail(file)[-(1 << 16) :]:
        raise OpenCityError(file, "the image is cut off", "Copy or export it again.")


def _check_companions(file: Entry, dataset: DatasetReader) -> None:
    """GDAL opens overviews and masks with any driver, a web service's included."""
    if dataset.tags(ns="OVERVIEWS"):
        raise OpenCityError(
            file,
            "names an outside file as its overviews",
            "Delete its .aux.xml, or save it anew as a GeoTIFF.",
        )
    for suffix in (".ovr", ".msk"):
        if companion := sibling(file, file.path.name + suffix):
            with opened(companion) as other:
                _check_companions(companion, other)


@cache
def _direct_drivers() -> list[str]:
    with rasterio.Env() as environment:
        return [name for name in environment.drivers() if name not in INDIRECT_DRIVERS]
