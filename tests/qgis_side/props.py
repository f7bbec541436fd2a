"""Small inputs whose values are known, and the words on a printed sheet."""

import json
from xml.etree import ElementTree

import numpy as np
import rasterio

from opencity.io.qml import ramp_style

HOSTILE = '<b>[% 1+1 %]</b> & "x"'
WEST, SOUTH = 550_000, 5_800_000


def write_ramp(path, crs="EPSG:25832", west=WEST, south=SOUTH, cell=1, **options):
    """100 × 100 cells that hold their column, tagged as a score for the hostile phrase."""
    transform = rasterio.Affine(cell, 0, west, 0, -cell, south + 100 * cell)
    shape = {"width": 100, "height": 100, "count": 1, "dtype": "float32", "nodata": np.nan}
    with rasterio.open(path, "w", driver="GTiff", crs=crs, transform=transform, **shape, **options) as raster:
        raster.write(np.tile(np.arange(100, dtype="float32"), (100, 1)), 1)
        raster.update_tags(TITLE=HOSTILE, POSITIVE=json.dumps([HOSTILE, "Bäume"]), MODEL="some/model")
    path.with_suffix(".qml").write_text(ramp_style(0, 99, ["less like", "more like"]))
    return path


def square(left, size=10):
    x, y = WEST + left, SOUTH + 10
    return f"POLYGON(({x} {y},{x + size} {y},{x + size} {y + size},{x} {y + size},{x} {y}))"


def add_memory_layer(definition, rows, name="Parcels", selected=()):
    """Inside QGIS. Each row is its WKT and then its attributes."""
    from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsVectorLayer

    layer = QgsVectorLayer(definition, name, "memory")
    for shape, *values in rows:
        feature = QgsFeature(layer.fields())
        feature.setAttributes(values)
        if shape:
            feature.setGeometry(QgsGeometry.fromWkt(shape))
        assert layer.dataProvider().addFeature(feature)
    layer.updateExtents()
    layer.selectByIds(list(selected))
    return QgsProject.instance().addMapLayer(layer).id()


def set_proxy(values):
    """Inside QGIS."""
    from qgis.core import QgsSettings

    QgsSettings().remove("proxy")
    for name, value in values.items():
        QgsSettings().setValue(f"proxy/{name}", value)


def words_of(svg):
    texts = ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(" ".join("".join(text.itertext()) for text in texts).split())
