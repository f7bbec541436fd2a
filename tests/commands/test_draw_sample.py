from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy import stats

from opencity import OpenCityError, draw_sample
from opencity.cli import main
from support.covers import (
    MAPPED,
    NAMES,
    boxes,
    class_raster,
    labelled,
    plain_sample,
    raster_of,
    stripes,
    values_at,
)

COVER = class_raster(MAPPED)


def test_a_seed_gives_the_same_points_with_empty_labels_and_a_form(tmp_path):
    raster = COVER.write(tmp_path / "cover.tif")
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert not main(
            ["draw-sample", str(raster), "--count=40", f"--seed={seed}", f"-o{tmp_path / name}.gpkg"]
        )
    first, same, other = (gpd.read_file(tmp_path / f"{name}.gpkg") for name in "abc")
    assert first.equals(same) and not first.intersects(other).any()
    assert first.geometry.equals(draw_sample(COVER, count=40, seed=1).geometry)
    assert first["id"].tolist() == list(range(1, 41)) and first.label.isna().all()
    assert not first.isin(NAMES).any(axis=None)
    form = ElementTree.parse(tmp_path / "a.qml")
    choices = form.findall(".//field[@name='label']//Option[@type='QString']")
    assert [choice.get("value") for choice in choices[1:]] == [*NAMES, "other", "unsure"]


def test_points_are_even_within_each_class_across_blocks_and_never_on_unseen_cells(log):
    mapped = stripes([900, 600], height=20).astype(float)
    mapped[:, 1000:1200] = np.nan
    points = draw_sample(class_raster(mapped), count=2000, reporter=log)
    classes = values_at(points, mapped)
    assert not np.isnan(classes).any()
    east = points.geometry.x[classes == 1] - 500_900
    assert stats.kstest(np.where(east > 100, east - 200, east) / 400, "uniform").pvalue > 0.01
    assert stats.kstest(points.geometry.y % 1, "uniform").pvalue > 0.01


def test_a_rare_find_gets_a_fifth_of_any_first_part(log):
    confidence = np.where(stripes([1, 199]) == 0, 0.9, 0)
    points = draw_sample(raster_of(confidence, THRESHOLD="0.5"), reporter=log)
    is_find = values_at(points, confidence) > 0
    assert [is_find[:count].sum() for count in (20, 50, 150)] == [4, 10, 30]


@pytest.mark.parametrize("width", [30.3, 1e-4])
def test_points_keep_to_an_area_in_another_crs(width, log):
    area = boxes((5.2, -10, 5.2 + width, 60))
    points = draw_sample(COVER, count=50, area=area.to_crs(4326), reporter=log)
    assert shapely.dwithin(points.geometry, area.geometry[0], 1e-6).all()
    assert points.geometry.y.max() < 5_800_000 and points.geometry.y.min() < 5_799_950


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".csv", ".xlsx", ".geojson", ".parquet"])
def test_an_extended_sample_keeps_its_labels_and_notes(suffix, tmp_path, log):
    first = labelled(draw_sample(COVER, count=30, reporter=log)).assign(note="007")
    kept = draw_sample(COVER, tmp_path / f"first{suffix}", count=1, extend=first, reporter=log).output
    longer = draw_sample(COVER, tmp_path / "longer.gpkg", count=29, extend=kept, reporter=log)
    points = gpd.read_file(longer.output)
    assert points["id"].astype(int).tolist() == list(range(1, 61))
    assert points.label[:30].tolist() == first.label.tolist() and not points.label[30:].fillna("").any()
    assert points.note.fillna("").tolist() == ["007"] * 30 + [""] * 30
    assert points.geometry[:30].distance(first.geometry).max() < 0.002
    assert points.get_coordinates().round(1).duplicated().sum() == 0
    at_once = draw_sample(COVER, count=60, reporter=log)
    assert sorted(points.stratum) == sorted(at_once.stratum)


def test_a_plain_sample_is_extended_where_it_has_too_few(log):
    plain = plain_sample(60)
    plain = plain[values_at(plain, MAPPED) > 0].rename(columns={"label": "Label"})
    points = draw_sample(COVER, count=5, extend=plain, reporter=log)
    assert values_at(points, MAPPED)[-5:].tolist() == [0] * 5
    assert points.label.count() == len(plain) and points["sample"].nunique(dropna=False) == 1


def test_labels_and_the_style_of_a_namesake_are_never_lost(tmp_path, log):
    raster = COVER.write(tmp_path / "cover.tif")
    style = raster.with_suffix(".qml").write_text("<rasterrenderer/>")
    for _ in range(2):
        output = draw_sample(raster, tmp_path / "cover.gpkg", reporter=log).output
    assert "no drop-down" in log.warnings[0] and raster.with_suffix(".qml").stat().st_size == style
    labelled(gpd.read_file(output)).to_file(output)
    with pytest.raises(OpenCityError, match="would lose its labels"):
        draw_sample(raster, output, reporter=log)


def test_what_cannot_be_sampled_is_refused(log):
    elsewhere = draw_sample(class_raster(MAPPED.T), reporter=log)
    for raster, options, message in (
        (raster_of(MAPPED), {}, "neither classes nor finds"),
        (class_raster(MAPPED * np.nan), {}, "no cell of it was seen"),
        (COVER, {"area": boxes((200, 0, 300, 10))}, "no feature overlaps"),
        (COVER, {"area": elsewhere}, "holds no polygon"),
        (COVER, {"extend": elsewhere}, "drawn on another map"),
        (COVER, {"count": 0}, "out of range"),
        ("missing.tif", {}, "missing.tif"),
    ):
        with pytest.raises(OpenCityError, match=message):
            draw_sample(raster, reporter=log, **options)
