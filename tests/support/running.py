"""Running the product as users do, and reading what it wrote."""

import locale
import os
import subprocess
import sys

import numpy as np
import rasterio
from rasterio.windows import Window

import opencity
from opencity.io.geotiff import write_geotiff
from opencity.reporting import Reporter


def command(*arguments, before="", **environment):
    """Run `opencity` in a new process, after the Python code `before`. None unsets a variable."""
    script = f"{before}\nfrom opencity.cli import main\nraise SystemExit(main())"
    variables = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], env=variables, capture_output=True, text=True
    )


def piped(path):
    """Return `path` as it comes through a pipe, whose code page on Windows lacks most letters."""
    return str(path).encode(locale.getencoding(), "backslashreplace").decode(locale.getencoding())


def bands(cloud, folder, *prompts, **options):
    raster = opencity.score(
        cloud, folder / "score.tif", *(prompts or ["roof"]), reporter=Reporter(), **options
    ).raster
    with rasterio.open(raster) as written:
        return written.read()


def assert_same_map(cloud, reference, folder):
    found, expected = (bands(it, folder, surfaces="all") for it in (cloud, reference))
    np.testing.assert_allclose(found[[0, 2]], expected[[0, 2]], atol=1e-6)


def write_as_one_block(path, grid, blocks, names, *others):
    """The writer takes no block that is smaller than a tile of its file."""
    whole = np.full((len(names), *grid.shape), np.nan, np.float32)
    for window, bands in blocks:
        whole[:, *window.toslices()] = bands
    write_geotiff(path, grid, [(Window(0, 0, grid.width, grid.height), whole)], names, *others)


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }
