import json
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from rasterio.features import rasterize
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import opencity
from opencity.reporting import Reporter
from opencity.scoring import cells
from opencity.scoring.query import Query, Scorer
from support.running import bands, command, files, write_as_one_block
from support.systems import needs_file_size_limit


def roofs(town, raster):
    return rasterize(gpd.read_file(town.buildings).geometry, raster.shape, transform=raster.transform) > 0


@pytest.mark.parametrize("query", [{"preset": "building"}, {"positive": "building"}])
def test_the_sample_towns_buildings_score_highest(town, town_cloud, tmp_path, query):
    with rasterio.open(opencity.score(town_cloud, tmp_path / "a.tif", **query).raster) as raster:
        assert roc_auc_score(roofs(town, raster).ravel(), raster.read(1).ravel()) > 0.9


def test_the_raster_is_a_described_and_styled_cog(town_cloud, tmp_path):
    text = '<b>[% 1+1 %]</b> & "x" Bäume'
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset/>")
    done = command(
        "--json",
        "score",
        town_cloud / "cloud.json",
        "-p",
        text,
        "tree",
        "-n",
        "road",
        "-o",
        tmp_path / "a.tif",
    )
    assert json.loads(done.stdout.splitlines()[-1])["title"] == f"{text}, tree (not road)"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.qml", "a.tif"]
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.descriptions == ("score", "percentile", "views")
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert np.isnan(raster.nodata)
        tags, (score, percentile, views) = raster.tags(), raster.read()
    assert (json.loads(tags["POSITIVE"]), json.loads(tags["NEGATIVE"])) == ([text, "tree"], ["road"])
    assert "SigLIP2" in tags["MODEL"]
    assert abs(score.mean() - 2 / 3) < 0.02
    np.testing.assert_allclose(percentile.ravel(), 100 * rankdata(score) / score.size, atol=0.05)
    assert 1 <= views[views > 0].min() < views.max() == 4
    ramp = ElementTree.parse(tmp_path / "a.qml").find(".//rasterrenderer")
    ends = [float(ramp.get(end)) for end in ("classificationMin", "classificationMax")]
    np.testing.assert_allclose(ends, np.percentile(score, [2, 99.9]), atol=1e-5)


def test_facades_lie_only_along_the_walls(block_cloud, tmp_path):
    walls = bands(block_cloud, tmp_path, surfaces="facades")[0]
    assert 68 <= np.isfinite(walls).sum() <= 80


@pytest.mark.parametrize("cell", [0.5, 0.3, 7])
def test_cells_are_snapped_and_have_no_holes(block_cloud, tmp_path, cell):
    assert np.isfinite(bands(block_cloud, tmp_path, cell_size=cell)).all()
    with rasterio.open(tmp_path / "score.tif") as raster:
        edges = np.array(raster.bounds) / cell
    np.testing.assert_allclose(edges, edges.round(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("cell", [0.4, 1])
def test_blocks_of_the_raster_leave_no_seams(block_cloud, tmp_path, monkeypatch, cell):
    whole = bands(block_cloud, tmp_path, cell_size=cell)
    monkeypatch.setattr(cells, "BLOCK", 32)
    monkeypatch.setattr("opencity.io.raster.write_geotiff", write_as_one_block)
    np.testing.assert_allclose(bands(block_cloud, tmp_path, cell_size=cell), whole, atol=1e-6)


def test_level_zero_is_far_smoother_than_level_three(town_cloud, tmp_path):
    coarse, fine = (np.abs(np.diff(bands(town_cloud, tmp_path, levels=[level])[0])) for level in (0, 3))
    assert np.median(coarse) < np.median(fine) / 5


def test_classify_names_the_town_s_roofs(town, town_cloud, tmp_path):
    result = opencity.classify(town_cloud, tmp_path / "a.tif", ["tree", "roof", "road", "<grass>", "water"])
    with rasterio.open(result.raster) as raster:
        assert raster.descriptions == ("class", "confidence", "views")
        (classes, confidence, _), on_roofs = raster.read(), roofs(town, raster)
    assert set(np.unique(classes)) == {1, 2, 3, 4, 5}
    assert (classes[on_roofs] == 2).mean() > 0.7 > 0.3 > (classes[~on_roofs] == 2).mean()
    assert 0.2 <= confidence.min() < confidence.max() <= 1
    assert ElementTree.parse(result.style).find(".//paletteEntry[@value='4']").get("label") == "<grass>"


def test_coverage_is_the_views_band(block_cloud, tmp_path):
    result = opencity.coverage(block_cloud, tmp_path / "views.tif")
    with rasterio.open(result.raster) as raster:
        np.testing.assert_array_equal(raster.read(1), bands(block_cloud, tmp_path)[2])
        assert gpd.read_file(result.outline).to_crs(raster.crs).area.sum() == pytest.approx(3600, abs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no phrase"),
        ({"positive": [" "]}, "it is empty"),
        ({"positive": "?!"}, "holds no word"),
        ({"positive": "very " * 80}, "word pieces"),
        ({"preset": "castle"}, "Choose among building"),
        ({"preset": "building", "positive": "tree"}, "not both"),
        ({"positive": "tree", "levels": [4]}, "no level 4"),
        ({"positive": "tree", "cell_size": 0}, "out of range"),
        ({"positive": "tree", "cell_size": float("nan")}, "out of range"),
        ({"positive": "tree", "surfaces": "roofs"}, "Choose among top"),
    ],
)
def test_a_bad_query_leaves_the_earlier_result(block_cloud, tmp_path, options, message):
    bands(block_cloud, tmp_path)
    before = files(tmp_path)
    with pytest.raises(opencity.OpenCityError, match=message):
        opencity.score(block_cloud, tmp_path / "score.tif", reporter=Reporter(), **options)
    assert files(tmp_path) == before


@needs_file_size_limit
@pytest.mark.parametrize("room", [2_000, 300_000])
def test_a_full_disk_leaves_the_earlier_raster(town_cloud, tmp_path, room):
    bands(town_cloud, tmp_path)
    before = files(tmp_path)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    done = command(
        "score", town_cloud, "-p", "roof", "--cell-size=0.5", "-o", tmp_path / "score.tif", before=limit
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "score.tif: cannot be written" in done.stderr
    assert files(tmp_path) == before


def test_the_backgrounds_mean_scores_as_its_words_do(town_cloud):
    cloud = opencity.open_cloud(town_cloud)
    scorer = Scorer.of(Query.of("shed"), cloud, None, Reporter())
    words = scorer.query.vectors(cloud, scorer.levels, Reporter())
    assert (len(scorer.vectors), len(words)) == (2, 10)
    for chunk in cloud.chunks():
        strengths = np.exp(chunk.similarities(words, scorer.levels).astype(float))
        np.testing.assert_allclose(scorer(chunk), strengths[:, 0] / strengths.sum(axis=1), atol=2e-4)
