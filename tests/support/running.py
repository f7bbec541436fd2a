"""Running the product as users do, and reading what it wrote."""

import os
import subprocess
import sys

import numpy as np
import rasterio

import opencity
from opencity.reporting import Reporter


def command(*arguments, before="", **environment):
    """Run `opencity` in a new process, after the Python code `before`. None unsets a variable."""
    script = f"{before}\nfrom opencity.cli import main\nraise SystemExit(main())"
    variables = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], env=variables, capture_output=True, text=True
    )


def bands(cloud, folder, *prompts, **options):
    raster = opencity.score(
        cloud, folder / "score.tif", *(prompts or ["roof"]), reporter=Reporter(), **options
    ).raster
    with rasterio.open(raster) as written:
        return written.read()


def assert_same_map(cloud, reference, folder):
    found, expected = (bands(it, folder, surfaces="all") for it in (cloud, reference))
    np.testing.assert_allclose(found[[0, 2]], expected[[0, 2]], atol=1e-6)


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }
