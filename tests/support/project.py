"""A folder with one input of every kind, and every file that each of them depends on."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from PIL import Image

STORED_CLOUD = Path(__file__).parents[1] / "cloud" / "stored" / "format1"
WEST, SOUTH = 550_000, 5_800_000

VRT = """<VRTDataset rasterXSize="64" rasterYSize="64"><SRS>EPSG:32632</SRS>
<GeoTransform>550000,0.5,0,5800032,0,-0.5</GeoTransform>{}</VRTDataset>"""
VRT_BAND = """<VRTRasterBand dataType="Byte" band="{0}"><SimpleSource>
<SourceFilename relativeToVRT="1">sheets/north.tif</SourceFilename><SourceBand>{0}</SourceBand>
</SimpleSource></VRTRasterBand>"""
OBJ = """mtllib city.mtl
v 0 0 0\nv 40 0 0\nv 40 40 1\nv 0 40 1\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
usemtl ground\nf 1/1 2/2 3/3\nf 1/1 3/3 4/4
"""
METADATA = "<ModelMetadata><SRS>EPSG:32632</SRS><SRSOrigin>550000,5800000,0</SRSOrigin></ModelMetadata>"


@dataclass(frozen=True)
class Input:
    path: Path
    parts: tuple = ()

    @property
    def files(self):
        return [self.path, *self.parts]


def snapshot(folder):
    """Every name in `folder`, with the content of each file."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def texts(folder, **contents):
    """Write files, with `_` in a name standing for a dot."""
    paths = [folder / name.replace("_", ".") for name in contents]
    for path, text in zip(paths, contents.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return paths


def raster(path, bands=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = rasterio.Affine(0.5, 0, WEST, 0, -0.5, SOUTH + 32)
    with rasterio.open(path, "w", "GTiff", 64, 64, bands, "EPSG:32632", place, "uint8") as file:
        file.write(np.random.default_rng(0).integers(30, 220, (bands, 64, 64), dtype="uint8"))
    return path


def styled_raster(path, bands=1):
    companions = {".tfw": f"0.5\n0\n0\n-0.5\n{WEST + 0.25}\n{SOUTH + 31.75}\n", ".qml": "<qgis/>"}
    companions[".tif.aux.xml"] = "<PAMDataset/>"
    raster(path, bands)
    for suffix, text in companions.items():
        path.with_suffix(suffix).write_text(text)
    return Input(path, tuple(path.with_suffix(suffix) for suffix in companions))


def layer(path):
    shapes = [shapely.box(WEST + left, SOUTH + 4, WEST + left + 8, SOUTH + 12) for left in (2, 12, 22)]
    geopandas.GeoDataFrame({"year": [1900, 1950, 2000]}, geometry=shapes, crs="EPSG:32632").to_file(path)
    path.with_suffix(".qml").write_text("<qgis/>")
    return Input(path, tuple(sorted(set(path.parent.glob(f"{path.stem}.*")) - {path})))


def mesh(folder):
    material = "newmtl ground\nmap_Kd textures/atlas.tif\n"
    obj, *parts = texts(folder, city_obj=OBJ, city_mtl=material, metadata_xml=METADATA)
    atlas = folder / "textures" / "atlas.tif"
    atlas.parent.mkdir()
    Image.fromarray(np.random.default_rng(0).integers(30, 220, (128, 128, 3), dtype="uint8")).save(atlas)
    return Input(obj, (*parts, atlas))


def mosaic(folder):
    (vrt,) = texts(folder, mosaic_vrt=VRT.format("".join(map(VRT_BAND.format, (1, 2, 3)))))
    return Input(vrt, (raster(folder / "sheets" / "north.tif", 3),))


def model(folder):
    return Input(folder, tuple(texts(folder, tokenizer_json="{}")))


def cloud(folder, source, surface=None, local_model=None):
    """A copy of a stored cloud, whose manifest names these inputs as those that it was built from."""
    manifest = shutil.copytree(STORED_CLOUD, folder) / "cloud.json"
    content = json.loads(manifest.read_bytes())
    content["source"]["path"] = str(source.path)
    content["source"]["options"] |= {"crs": None, "surface": surface and str(surface.path)}
    if local_model:
        content["model"] |= {"name": str(local_model.path), "revision": None}
    manifest.write_text(json.dumps(content))
    others = [file for each in (source, surface, local_model) if each for file in each.files]
    return Input(folder, (manifest, *folder.glob("*/chunks/*.npz"), *others))
