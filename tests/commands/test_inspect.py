import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from pyproj import Transformer

import opencity
from opencity.reporting import Reporter
from sources import writers as w
from sources.scene import CRS_CODE, FACES, ORIGIN, colour_at
from sources.test_ortho import tiles


class Listener(Reporter):
    def __init__(self):
        self.warnings = []

    def warn(self, text):
        self.warnings.append(text)


def test_the_command_describes_a_delivery_and_loads_no_model(folder):
    w.metadata(folder)
    w.obj(folder / "Data/a.obj", texel=0.05)
    command = [sys.executable, "-X", "importtime", "-m", "opencity", "--json", "inspect", folder]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["crs"] == "EPSG:25833 (ETRS89 / UTM zone 33N)"
    assert (found["format"], found["crs_origin"], found["triangles"]) == ("OBJ", "metadata.xml", 48)
    assert found["extent"] == pytest.approx([392000.3, 5820000.3, 392060.3, 5820040.3], abs=0.2, rel=0)
    assert (found["longitude"], found["latitude"]) == pytest.approx((13.409, 52.5195), abs=0.001)
    assert (found["square_km"], found["texel_metres"], found["preview"]) == (0.0024, 0.05, None)
    assert found["minutes"] > 0 and found["megabytes"] > 0
    assert not {"torch", "openvino"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("output_crs", [None, "EPSG:3857"])
@pytest.mark.parametrize("kind", ["mesh", "orthophoto"])
def test_each_pixel_of_the_preview_shows_the_place_where_it_lies(folder, tmp_path, kind, output_crs):
    w.metadata(folder)
    source = w.obj(folder / "a.obj") if kind == "mesh" else tiles(folder)
    found = opencity.inspect(source, tmp_path / "preview.tif", output_crs=output_crs, reporter=Reporter())
    with rasterio.open(found.preview) as preview:
        rgba = preview.read()
        rows, columns = np.nonzero(preview.dataset_mask())
        places = Transformer.from_crs(preview.crs, CRS_CODE, always_xy=True).transform(
            *preview.xy(rows, columns)
        )
    local = np.column_stack(places) - ORIGIN[:2]
    inner = ((local > 0.5) & (local < (59.5, 39.5))).all(axis=1)
    assert inner.mean() > 0.94 and len(rows) > 0.9 * rgba[0].size
    assert np.abs(rgba[:3, rows, columns].T[inner].astype(int) - colour_at(local[inner])).max() <= 2


def test_missing_files_are_listed_and_are_holes_in_the_preview(folder, tmp_path):
    w.metadata(folder)
    w.obj(folder / "south.obj", faces=FACES[:24])
    w.obj(folder / "north.obj", faces=FACES[24:]).with_suffix(".png").unlink()
    found = opencity.inspect(folder, tmp_path / "preview.tif", reporter=(listener := Listener()))
    assert found.missing == (str(folder / "north.png"),)
    assert "stop a build" in listener.warnings[0]
    with rasterio.open(found.preview) as preview:
        north, south = np.array_split(preview.dataset_mask() > 0, 2)
    assert north.mean() < 0.02 and south.mean() > 0.96


def test_the_preview_never_joins_or_replaces_the_rasters_that_it_shows(folder):
    tile = tiles(folder) / "tile 0 0.TIF"
    before = tile.read_bytes()
    for source in (folder, tile):
        with pytest.raises(opencity.OpenCityError, match=r"among the rasters|replace an input"):
            opencity.inspect(source, tile, reporter=Reporter())
    assert tile.read_bytes() == before


def test_nanjing_needs_no_crs_to_build_at_its_place(data, tmp_path):
    """With the real model, so on 20 m of it."""
    found = opencity.inspect(data / "meshes/nanjing", reporter=Reporter())
    assert (found.longitude, found.latitude) == pytest.approx((118.922, 32.104), abs=0.0005)
    x, y = Transformer.from_crs(4326, 32650, always_xy=True).transform(found.longitude, found.latitude)
    built = opencity.build(
        data / "meshes/nanjing",
        tmp_path / "a.opencity",
        extent=(x - 10, y - 10, x + 10, y + 10),
        reporter=Reporter(),
    )
    points = np.concatenate([chunk.positions for chunk in opencity.open_cloud(built.cloud).chunks()])
    assert len(points) > 300
    assert np.abs(points[:, :2] - (x, y)).max() < 12
