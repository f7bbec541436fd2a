"""What QGIS shows of a raster layer is what the backend reads."""

import numpy as np
import pytest
import rasterio

from opencity.cloud.manifest import read_manifest
from sources.scene import CRS_CODE, ORIGIN, colour_at, in_crs
from sources.test_ortho import RGB, raster, slope
from sources.test_rasters import INFRARED, described, two_tables, zipped

CENTRE = ORIGIN + np.array([30, 20, 0])


def add_layer(source, crs=None, bands=None):
    from qgis.core import QgsCoordinateReferenceSystem, QgsMultiBandColorRenderer, QgsProject, QgsRasterLayer

    layer = QgsRasterLayer(source, "photo")
    assert layer.isValid()
    if crs:
        layer.setCrs(QgsCoordinateReferenceSystem(crs))
    if bands:
        layer.setRenderer(QgsMultiBandColorRenderer(layer.dataProvider(), *bands))
    return QgsProject.instance().addMapLayer(layer).id()


def second_page(folder):
    raster(folder / "a.tif", INFRARED)
    return f"GTIFF_DIR:2:{raster(folder / 'a.tif', append_subdataset='YES')}"


def in_zip(folder):
    archive = zipped(folder / "a.zip", raster(folder / "cir.tif", INFRARED), raster(folder / "rgb.tif"))
    return f"/vsizip/{archive}/rgb.tif"


LAYERS = {
    "wrong CRS": lambda folder: (raster(folder / "a.tif", crs="EPSG:25832"), CRS_CODE),
    "no CRS": lambda folder: (raster(folder / "a.png", crs=None), CRS_CODE),
    "in a zip": lambda folder: (in_zip(folder),),
    "table": lambda folder: (f"GPKG:{two_tables(folder / 'a.gpkg')}:rgb",),
    "page": lambda folder: (second_page(folder),),
    "described": lambda folder: (described(folder / "a.tif", RGB[::-1], "Blue", "Green", "Red"),),
    "chosen": lambda folder: (described(folder / "a.tif", RGB[[2, 0, 1]], "NIR", "R", "G"), None, [2, 3, 1]),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_the_layer_is_read_as_it_is_shown(qgis, tmp_path, kind):
    layer = qgis.call(add_layer, *LAYERS[kind](tmp_path))
    outputs = qgis.run("opencity:inspect", ORTHOPHOTO=layer).outputs
    assert outputs["LONGITUDE"] == pytest.approx(in_crs(4326, CENTRE[None])[0, 0], abs=1e-5)
    with rasterio.open(outputs["OUTPUT"]) as preview:
        assert next(preview.sample([CENTRE[:2]]))[:3] == pytest.approx(
            colour_at(np.array([[30, 20]]))[0], abs=3
        )


def test_an_orthophoto_is_built_after_a_mesh_was_inspected(qgis, town, tmp_path):
    qgis.run("opencity:inspect", INPUT=town.mesh, OUTPUT=None)
    photo = qgis.call(add_layer, raster(tmp_path / "a.tif", RGB[:, :50, :50], crs="EPSG:25832"), CRS_CODE)
    surface = qgis.call(add_layer, slope(tmp_path / "dsm.tif", crs="EPSG:25834"), CRS_CODE)
    qgis.run("opencity:build", INPUT=town.mesh, ORTHOPHOTO=photo, SURFACE=surface, OUTPUT=tmp_path)
    (chunk,) = read_manifest(tmp_path / "a.opencity").chunks
    assert chunk.box.west == pytest.approx(ORIGIN[0], abs=1)
    assert chunk.box.bottom == pytest.approx(108, abs=2)
    both = qgis.attempt("opencity:build", INPUT=tmp_path / "a.obj", ORTHOPHOTO=photo, OUTPUT=tmp_path)
    assert "either a mesh or an orthophoto" in both.error


def test_a_file_given_by_its_path_gets_nothing_beside_it(qgis, tmp_path):
    grey = raster(tmp_path / "in/grey.tif", RGB[:1])
    tables = two_tables(tmp_path / "in/a.gpkg")
    for name in (grey, f"{tables}|layername=rgb"):
        assert qgis.run("opencity:inspect", ORTHOPHOTO=name, OUTPUT=None).outputs["SQUARE_KM"] == 0.0024
    assert "holds 2 rasters" in qgis.attempt("opencity:inspect", ORTHOPHOTO=tables).error
    qgis.call(add_layer, raster(tmp_path / "a.tif", crs="EPSG:25832"), CRS_CODE)
    assert qgis.run("opencity:inspect", ORTHOPHOTO=tmp_path / "a.tif").outputs["CRS"].startswith(CRS_CODE)
    assert set(grey.parent.iterdir()) == {grey, tables}
