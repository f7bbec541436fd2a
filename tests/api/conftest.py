import geopandas as gpd
import numpy as np
import pytest
import shapely

import opencity
from support import stand_in
from support.stand_in import SIDE, SOUTH, WEST


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """A photo of four colours, through the stand-in encoder, in several chunks."""
    folder = tmp_path_factory.mktemp("colours")
    with pytest.MonkeyPatch.context() as monkeypatch:
        stand_in.install(monkeypatch, tmp_path_factory.mktemp("model"))
        photo = stand_in.write_photo(folder / "photo.tif")
        built = opencity.build(photo, folder / "colours.opencity", crs=2263, chunk_size=50, device="cpu")
        yield opencity.open_cloud(built.cloud)


@pytest.fixture
def plots():
    """Squares that each lie on one colour, in another CRS and with an index of their own."""
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.array([8, 38, 68, 98, 142, 172, 202, 232])] * 2))
    colours = np.array(list(stand_in.COLOURS))[2 * (y < SIDE / 2) + (x > SIDE / 2)]
    squares = shapely.box(WEST + x, SOUTH + y, WEST + x + 15, SOUTH + y + 15)
    index = [f"plot {number}" for number in range(len(x))]
    return gpd.GeoDataFrame({"colour": colours}, index, geometry=squares, crs=stand_in.CRS).to_crs(4326)
