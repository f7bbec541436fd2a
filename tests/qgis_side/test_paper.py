"""The paper's method, footprints and the presets, from the toolbox."""

import json

import rasterio

import opencity
from qgis_side.props import words_of

OLD_TOWN = "550040,550070,5800040,5800070 [EPSG:25832]"
WARNING = "no measure of crime or of people"


def test_the_papers_options_reach_the_build(qgis, town, tmp_path):
    options = {
        "VIEWS": 2,
        "SEED": 7,
        "POINTS": 500,
        "WHOLE_VIEWS": True,
        "FLAT_GRID": True,
        "CROPS": "blanked",
    }
    model = {"METHOD": "paper", "MODEL": "timm/ViT-B-16-SigLIP2"}
    outcome = qgis.run("opencity:build", INPUT=town.mesh, EXTENT=OLD_TOWN, OUTPUT=tmp_path, **model | options)
    manifest = opencity.open_cloud(outcome.outputs["OUTPUT"]).manifest
    assert {name: manifest.settings[name.lower()] for name in options} == options
    assert (manifest.method, manifest.views) == ("paper", 2)
    assert "The paper's method needs about" in outcome.log


def test_footprints_can_serve_the_age_preset(qgis, town, tmp_path):
    built = qgis.run(
        "opencity:build", INPUT=town.mesh, EXTENT=OLD_TOWN, FOOTPRINTS=town.buildings, OUTPUT=tmp_path
    )
    options = {"CLOUD": built.outputs["OUTPUT"], "PRESET": "building-age", "OUTPUT": tmp_path / "age.tif"}
    (layer,) = qgis.run("opencity:score", LEVELS=[4], **options).layers
    assert layer["name"] == "Building age"
    with rasterio.open(tmp_path / "age.tif") as raster:
        assert json.loads(raster.tags()["LEVELS"]) == [4]


def help_and_metadata(layer):
    from qgis.core import QgsApplication, QgsProject

    algorithm = QgsApplication.processingRegistry().algorithmById("opencity:score")
    return algorithm.shortHelpString(), QgsProject.instance().mapLayer(layer).htmlMetadata()


def test_a_preset_with_no_skill_says_so_first_and_gives_both_figures(qgis, town_cloud, tmp_path):
    outcome = qgis.run("opencity:score", CLOUD=town_cloud, PRESET="building-age")
    (layer,) = outcome.layers
    qgis.run("opencity:exportmap", INPUT=layer["id"], OUTPUT=tmp_path / "map.svg")
    assert "little better than chance" in outcome.warnings[0]
    for text in (*qgis.call(help_and_metadata, layer["id"]), words_of(tmp_path / "map.svg")):
        for words in ("little better than chance", "use predict", "Ours: Spearman", "0.36 to 0.64"):
            assert words in text


def test_crime_says_what_it_is_not_in_name_help_metadata_and_map(qgis, town_cloud, tmp_path):
    outcome = qgis.run("opencity:score", CLOUD=town_cloud, PRESET="crime")
    (layer,) = outcome.layers
    qgis.run("opencity:exportmap", INPUT=layer["id"], TITLE="Our town", OUTPUT=tmp_path / "map.svg")
    sheet = words_of(tmp_path / "map.svg")
    for text in (
        layer["name"],
        *qgis.call(help_and_metadata, layer["id"]),
        sheet,
        " ".join(outcome.warnings),
    ):
        assert WARNING in text and "prejudice" in text
