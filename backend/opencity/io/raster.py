"""The raster that is computed or read block by block, and only when its cells are asked for."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window, subdivide

from opencity.errors import OpenCityError
from opencity.geometry import Bounds, Grid
from opencity.io.geotiff import write_geotiff
from opencity.io.guard import guard
from opencity.io.html import notebook_table
from opencity.io.outputs import PathLike, check_output
from opencity.options.table.layers import NEW_RASTER
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map

if TYPE_CHECKING:
    import xarray

BLOCK = 1024
UNITS_TAG = "UNITS"
"""A raster with this tag holds estimates of the quantity that it names, and not scores."""
CLASSES_TAG = "CLASSES"
"""This tag is a JSON list of the names of the classes that the first band numbers from 1."""


@dataclass(frozen=True, eq=False, repr=False)
class Raster:
    """Bands of values on a grid, with NaN for NoData.

    Nothing is computed until cells are read or written, and then only the part of the cloud that they need.
    What has been computed is kept in a temporary file, so a second reading is quick.

    Example:
        >>> trees = cloud.score("tree")
        >>> trees.bands
        ('score', 'percentile', 'views')
        >>> trees.read("score").shape == trees.shape
        True
    """

    grid: Grid
    bands: tuple[str, ...]
    """These are the bands' names."""
    read_window: Callable[[Window, Sequence[int]], Sequence[np.ndarray] | np.ndarray]
    """It returns the cells of a window in each of some bands, which are counted from 0."""
    tags: Mapping[str, str]
    """They say what the raster shows and how it was made, and are written into the GeoTIFF."""
    name: str
    """Messages call the raster so."""
    style: Callable[[], str] = str
    """It returns the QGIS style as QML, or an empty string."""
    compute: Callable[[Reporter], Sequence[Window]] | None = None
    """It does the work for the whole grid, and returns the blocks that may hold data."""
    depends_on: Callable[[Sequence[Path]], Iterable[Path]] = lambda outputs: ()
    """It returns the files that writing these outputs must not spoil."""
    reporter: Reporter = field(default_factory=Reporter)
    resampling: str = "average"
    """The GeoTIFF's overviews are made so."""
    is_thread_safe: bool = False
    """It says whether several threads may read windows at once."""

    @property
    def crs(self) -> CRS:
        """Return the coordinate reference system."""
        return CRS.from_wkt(self.grid.frame.crs)

    @property
    def transform(self) -> Affine:
        """Return the transform from columns and rows to the CRS."""
        return self.grid.transform

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of rows and of columns."""
        return self.grid.shape

    @property
    def bounds(self) -> Bounds:
        """Return west, south, east and north, in the CRS."""
        return self.grid.bounds

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that the first band numbers from 1, if it holds classes."""
        with suppress(ValueError):  # Another program may use the tag's name for something else.
            if isinstance(names := json.loads(self.tags.get(CLASSES_TAG, "[]")), list):
                return tuple(map(str, names))
        return ()

    def windows(self) -> list[Window]:
        """Return the blocks that tile the raster, to go through a large one in bounded memory.

        Example:
            >>> highest = max(np.nanmax(trees.read(1, window)) for window in trees.windows())
        """
        return subdivide(Window(0, 0, self.grid.width, self.grid.height), BLOCK, BLOCK)

    def read(self, band: int | str | None = None, window: Window | None = None) -> np.ndarray:
        """Return the cells as an array (bands, rows, columns), or as (rows, columns) for one band.

        Args:
            band: A band's name, or its number from 1.
            window: Only these rows and columns. They must lie on the raster.

        Example:
            >>> trees.read("score", Window(0, 0, 20, 10)).shape
            (10, 20)
        """
        indices = range(len(self.bands)) if band is None else [self._index(band)]
        if window is None:
            cells = np.full((len(indices), *self.shape), np.nan, np.float32)
            for block, values in self._blocks(indices, self.reporter, "Reading"):
                cells[:, *block.toslices()] = values
        else:
            cells = np.asarray(self.read_window(self._checked(window), indices))
        return cells if band is None else cells[0]

    def write(self, path: PathLike) -> Path:
        """Write a Cloud Optimized GeoTIFF with its QGIS style beside it, and return its path.

        Args:
            path: It ends in .tif, and may not be a file that the raster's cloud depends on.

        Example:
            >>> trees.write("trees.tif").name
            'trees.tif'
        """
        outputs = [Path(path).absolute()]
        guard(outputs, self.depends_on(outputs))
        output = check_output(path, NEW_RASTER.suffixes)
        blocks = self._blocks(range(len(self.bands)), self.reporter, "Writing")
        write_geotiff(output, self.grid, blocks, self.bands, self.tags, self.style, self.resampling)
        return output

    def to_xarray(self) -> "xarray.DataArray":
        """Return all cells as a DataArray (band, y, x), with the CRS where rioxarray looks for it.

        Example:
            >>> trees.to_xarray().sel(band="percentile").dims
            ('y', 'x')
        """
        try:
            import xarray
        except ImportError as error:
            raise OpenCityError("xarray", "it is not installed", "Run: pip install xarray") from error
        coordinates = {
            "band": list(self.bands),
            "y": self.transform.f + self.transform.e * (np.arange(self.grid.height) + 0.5),
            "x": self.transform.c + self.transform.a * (np.arange(self.grid.width) + 0.5),
            "spatial_ref": ((), 0, {"crs_wkt": self.grid.frame.crs}),
        }
        return xarray.DataArray(self.read(), coordinates, ("band", "y", "x"), self.name, dict(self.tags))

    def with_band(self, read: Callable[[Window], np.ndarray]) -> "Raster":
        """Return a raster on the same grid whose only band is what `read` gives for each window."""
        return replace(
            self,
            bands=self.bands[:1],
            read_window=lambda window, _: read(window)[None],
            style=str,
            is_thread_safe=False,
        )

    def __repr__(self) -> str:
        return f"<Raster {self.name!r}: {', '.join(self._facts().values())}>"

    def _repr_html_(self) -> str:
        return notebook_table(f"Raster: {self.name}", self._facts() | dict(self.tags))

    def _facts(self) -> dict[str, str]:
        size = f"{self.grid.height:,} × {self.grid.width:,} cells of {self.grid.cell_size:g} m"
        return {"Size": size, "CRS": self.grid.frame.name, "Bands": " ".join(self.bands)}

    def _blocks(
        self, indices: Sequence[int], reporter: Reporter, stage: str
    ) -> Iterator[tuple[Window, np.ndarray]]:
        computing, reading = reporter.split(4 if self.compute else 0, 1)
        windows = reading.track(self.compute(computing) if self.compute else self.windows(), stage)

        def read(window: Window) -> tuple[Window, np.ndarray]:
            return window, np.asarray(self.read_window(window, indices))

        return bounded_thread_map(read, windows) if self.is_thread_safe else map(read, windows)

    def _index(self, band: int | str) -> int:
        if band in self.bands:
            return self.bands.index(band)
        if isinstance(band, str) or not 1 <= band <= len(self.bands):
            remedy = f"Choose one from 1 to {len(self.bands)}."
            raise OpenCityError(self.name, f"it has no band {band!r}", remedy)
        return band - 1

    def _checked(self, window: Window) -> Window:
        column, row, width, height = map(round, window.flatten())
        if not (
            0 <= column < column + width <= self.grid.width and 0 <= row < row + height <= self.grid.height
        ):
            remedy = f"Keep within its {self.grid.height:,} rows and {self.grid.width:,} columns."
            raise OpenCityError(self.name, f"{window} does not lie on it", remedy)
        return Window(column, row, width, height)
