"""The colours that QGIS draws, and the layers that it opens when nothing was found."""

import geopandas as gpd
import numpy as np
import pytest

from opencity.io.qml import hits_style, ramp_style
from opencity.io.vectors.writing import write_frame
from opencity.options.palettes import HITS, RAMP
from qgis_side.props import add_memory_layer, square, write_ramp


def cell_colours(path):
    from qgis.core import QgsRasterLayer

    layer = QgsRasterLayer(path)
    image = layer.renderer().block(1, layer.extent(), layer.width(), 1).image()
    colours = [image.pixelColor(column, 0) for column in range(layer.width())]
    return [[*colour.getRgb()] for colour in colours]


def feature_colours(layer_id):
    from qgis.core import QgsProject, QgsRenderContext

    layer = QgsProject.instance().mapLayer(layer_id)
    renderer = layer.renderer().clone()
    context = QgsRenderContext()
    renderer.startRender(context, layer.fields())
    colours = []
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        colours.append(renderer.symbolsForFeature(feature, context)[0].color().name())
    renderer.stopRender(context)
    return colours


def polygon_layer_facts(path):
    from qgis.core import Qgis, QgsVectorLayer

    layer = QgsVectorLayer(path)
    return [layer.wkbType() == Qgis.WkbType.MultiPolygon, layer.featureCount(), layer.crs().authid()]


@pytest.mark.parametrize("threshold", [0.3, 0.7, 1])
def test_hits_are_transparent_below_the_threshold(qgis, write_raster, tmp_path, threshold):
    path = write_raster(tmp_path / "hits.tif", [[np.nan, 0, threshold - 0.001, threshold, 1]])
    path.with_suffix(".qml").write_text(hits_style(threshold))
    colours = np.array(qgis.call(cell_colours, path))
    assert (colours[:, 3] > 0).tolist() == [False, False, False, True, True]
    ends = [list(bytes.fromhex(colour[1:])) for colour in (HITS[0], HITS[-1 if threshold < 1 else 0])]
    np.testing.assert_allclose(colours[3:, :3], ends, atol=2)


@pytest.mark.parametrize(
    ("ends", "colours"), [((0, 99), RAMP), ((200, 400), RAMP[:1] * 5)], ids=["there", "absent"]
)
def test_joined_features_are_dark_where_the_raster_is(qgis, tmp_path, ends, colours):
    raster = write_ramp(tmp_path / "ramp.tif")
    raster.with_suffix(".qml").write_text(ramp_style(*ends, ["less like", "more like"]))
    layer = qgis.call(add_memory_layer, "Polygon?crs=EPSG:25832", [[square(x)] for x in range(0, 100, 20)])
    (joined,) = qgis.run("opencity:join", RASTER=raster, INPUT=layer).layers
    assert qgis.call(feature_colours, joined["id"]) == list(colours)


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb", ".shp"])
def test_an_empty_result_opens_as_polygons(qgis, tmp_path, suffix):
    path = tmp_path / f"none{suffix}"
    write_frame(gpd.GeoDataFrame({"rank": np.zeros(0, int)}, geometry=[], crs=25832), path, "MultiPolygon")
    assert qgis.call(polygon_layer_facts, path) == [True, 0, "EPSG:25832"]
