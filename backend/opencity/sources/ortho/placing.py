"""From raster files to sheets: which raster of a file is meant, and where it lies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from affine import Affine
from pyproj import CRS
from rasterio.io import DatasetReader

from opencity.errors import OpenCityError
from opencity.io.names import LAYER_SUFFIX, RasterFile
from opencity.io.outputs import PathLike
from opencity.sources.delivery import find_entry
from opencity.sources.files import Entry
from opencity.sources.gaps import some_of
from opencity.sources.ortho.bands import picture_bands
from opencity.sources.ortho.companions import sibling
from opencity.sources.ortho.gdal import check_raster, opened, tables, warped
from opencity.sources.ortho.kml import Overlays
from opencity.sources.ortho.sheets import Sheet
from opencity.sources.ortho.vrt import checked_vrt, is_vrt
from opencity.sources.place.georeference import parse_crs
from opencity.sources.place.sidecars import read_sidecar

PLACE_IT = "Put each image's world file beside it, or georeference it in QGIS."


class Sheets:
    """The rasters among `files` that have map coordinates. `crs` is the user's, and overrides theirs."""

    def __init__(self, files: Iterable[Entry], crs: str | None, table: str | None) -> None:
        self._crs = crs
        self._parsed: dict[str, CRS] = {}
        self.documents: list[Entry] = []
        """This holds the KML files that place them."""
        self.missing: list[str] = []
        self.placed: list[Sheet] = []
        for file in files:
            found = self._overlays(file) if file.suffix == ".kml" else [self._sheet(file, table)]
            self.placed += [sheet for sheet in found if sheet and _is_placed(sheet.transform)]

    def _sheet(self, file: Entry, table: str | None) -> Sheet | None:
        vrt = checked_vrt(file) if not file.is_remote and is_vrt(file) else None
        xml = vrt.xml if vrt else None
        table = _chosen_table(file, xml, table) if table else None
        with opened(file, xml, table) as dataset:
            if not dataset.count:
                _check_no_tables(file, dataset)
                return None
            check_raster(file, dataset)
            transform = dataset.transform
            needs_warp = transform.is_identity and bool(dataset.gcps[0] or dataset.rpcs)
            sheet = Sheet(
                file=file,
                vrt=vrt,
                stated_crs=None,
                said="",
                transform=transform,
                width=dataset.width,
                height=dataset.height,
                colours=(colours := tuple(colour.name for colour in dataset.colorinterp)),
                dtype=dataset.dtypes[0],
                bands=picture_bands(colours, dataset.descriptions, dataset.dtypes[0]),
                descriptions=dataset.descriptions,
                table=table,
                needs_warp=needs_warp,
            )
            if not needs_warp:
                return self._with_crs(sheet, dataset) if _is_placed(transform) else sheet
            with warped(file, dataset) as on_map:
                sheet = replace(sheet, transform=on_map.transform, width=on_map.width, height=on_map.height)
                # The boxes that a VRT's sources cover are in the pixels before the warp.
                return self._with_crs(replace(sheet, vrt=vrt and replace(vrt, covered=None)), on_map)

    def _with_crs(self, sheet: Sheet, dataset: DatasetReader) -> Sheet:
        text, said = (self._crs, "the options") if self._crs else _own_crs(sheet.file, dataset)
        return replace(sheet, stated_crs=self._parse(text, sheet.file) if text else None, said=said)

    def _parse(self, text: str, file: Entry) -> CRS:
        if text not in self._parsed:
            self._parsed[text] = parse_crs(text, file)
        return self._parsed[text]

    def _overlays(self, document: Entry) -> Iterator[Sheet]:
        overlays = Overlays(document)
        self.documents += overlays.documents
        self.missing += overlays.missing
        for overlay in overlays.finest:
            if sheet := self._sheet(overlay.picture, None):
                yield replace(
                    sheet,
                    stated_crs=self._parse(self._crs or "EPSG:4326", document),
                    said=document.path.name,
                    transform=overlay.transform @ Affine.scale(1 / sheet.width, 1 / sheet.height),
                )


def named_sheet(name: PathLike) -> Sheet:
    """Return the one georeferenced raster that `name` stands for, in any spelling of `RasterFile`."""
    raster = RasterFile.of(name)
    file = find_entry(raster.path)
    if file.is_folder():
        raise OpenCityError(file, "is a folder or archive, and not a raster", "Choose one raster in it.")
    sheets = Sheets([file], raster.crs, raster.table).placed
    if len(sheets) != 1:
        raise OpenCityError(file, "is not one georeferenced raster", PLACE_IT)
    return sheets[0]


def _is_placed(transform: Affine) -> bool:
    return not transform.is_identity and 0 < abs(transform.determinant) < np.inf


def _chosen_table(file: Entry, xml: str | None, table: str) -> str | None:
    """GDAL lists no tables for a GeoPackage of one raster, and checks its name only when asked for it."""
    with opened(file, xml) as dataset:
        names = list(tables(dataset))
        if table in names or (dataset.driver == "GPKG" and not names):
            return table
    remedy = f"Choose one of {some_of(names)}." if names else f"Leave out {LAYER_SUFFIX}{table}."
    raise OpenCityError(file, f"holds no raster called {table!r}", remedy)


def _check_no_tables(file: Entry, dataset: DatasetReader) -> None:
    if names := list(tables(dataset)):
        raise OpenCityError(
            file,
            f"holds {len(names):,} rasters: {some_of(names)}",
            f'Name one, as in "{file}{LAYER_SUFFIX}{names[-1]}", or choose its layer in QGIS.',
        )


def _own_crs(file: Entry, dataset: DatasetReader) -> tuple[str | None, str]:
    if dataset.crs and not dataset.crs.to_wkt().startswith(("LOCAL_CS", "ENGCRS")):
        return dataset.crs.to_wkt(), "the raster itself"
    prj = sibling(file, f"{file.path.stem}.prj")
    return (read_sidecar(prj).srs, prj.path.name) if prj else (None, "")
