"""A phrase means what it says, or is refused with the remedy."""

import json
import plistlib
from types import SimpleNamespace

import geopandas as gpd
import laspy
import numpy as np
import pytest
import rasterio
from rasterio.features import rasterize
from scipy.stats import spearmanr

import opencity
from opencity import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring import language as languages
from opencity.scoring import phrases as wording
from opencity.scoring.language import choose_language
from opencity.scoring.phrases import Phrases
from opencity.scoring.query import Query
from support import coded
from support.running import bands, command

pytestmark = pytest.mark.slow


def tags_of(raster):
    with rasterio.open(raster) as written:
        return written.tags()


@pytest.fixture(scope="module")
def building_numbers(town, town_cloud, tmp_path_factory):
    """For each cell of the town's rasters, the number of its building from 1, or 0."""
    with rasterio.open(
        opencity.coverage(town_cloud, tmp_path_factory.mktemp("grid") / "a.tif").raster
    ) as grid:
        numbered = ((shape, n) for n, shape in enumerate(gpd.read_file(town.buildings).geometry, 1))
        return rasterize(numbered, grid.shape, transform=grid.transform)


@pytest.mark.parametrize(
    ("phrase", "thing", "language"),
    [("no trees", "trees", "en"), ("Free of trees", "trees", "en"), ("zonder bomen", "bomen", "nl")],
)
def test_a_negated_phrase_gives_the_opposite_map(town_cloud, tmp_path, phrase, thing, language):
    absent, present = (bands(town_cloud, tmp_path, text, language=language)[0] for text in (phrase, thing))
    np.testing.assert_allclose(absent, 1 - present, atol=1e-6)


NEGATED = """
roof without solar panels; not a tree; non-residential building; nonresidential area; treeless street;
car-free street; street free of cars; roof with no panels; roof that isn’t red; ＮＯＴ green; roof w/o tiles;
no trees on the street; Dach ohne Solarzellen; autofreie Straße; baumloser Platz; dak zonder panelen;
niet groen; rue sans arbres; calle sin árboles; tetto senza pannelli; telhado sem painéis; ulica bez drzew;
gata utan träd; улица без деревьев; 没有树的街道; 木のない通り"""


@pytest.mark.parametrize("phrase", [text.strip() for text in NEGATED.split(";")])
def test_another_negation_is_refused_wherever_it_is_typed(phrase):
    for read in Query.of, Phrases.of, lambda text: Query.of("lawn", text):
        with pytest.raises(OpenCityError, match=r"negation.*square brackets"):
            read(phrase)


@pytest.mark.parametrize(("phrase", "language"), [("no trees", "pt"), ("autovrije straat", "nl")])
def test_a_negation_that_depends_on_the_language_is_refused(phrase, language):
    with pytest.raises(OpenCityError, match="negation"):
        Query.of(phrase, language=language)


def test_the_remedy_for_a_negation_is_a_valid_query():
    with pytest.raises(OpenCityError, match="“roof” as `positive`, and “roof solar panels” as `negative`"):
        Query.of("roof without solar panels")
    assert Query.of("roof", "roof solar panels").compares


@pytest.mark.parametrize(
    ("phrase", "language"),
    [
        *((text, "en") for text in ("no parking sign", "No-entry sign", "nonagon", "stainless steel tank")),
        *((text, "en") for text in ("north roof", "Notre-Dame", "free-standing house", "[no] limits mural")),
        ("carro no estacionamento", "en"),
        ("antena no telhado", "pt"),
        ("Getreidesilos", "de"),
        ("brak water", "nl"),
        ("无人机", "zh"),
    ],
)
def test_what_only_looks_like_a_negation_passes(phrase, language):
    assert Query.of(phrase, language=language).positive == [phrase]


@pytest.mark.parametrize(
    ("first", "second", "language"),
    [
        ("tree", "tree", "en"),
        ("tree", "Trees!", "en"),
        ("a flat roof", "flat_roofs", "en"),
        ("factory", "factories", "en"),
        ("“tree”", "ｔｒｅｅ", "en"),
        ("Geba\u0308ude", "gebäude", "de"),
        ("Baum", "Bäume", "de"),
        ("een boom", "bomen", "nl"),
    ],
)
def test_the_same_phrase_on_both_sides_is_refused(town_cloud, tmp_path, first, second, language):
    with pytest.raises(OpenCityError, match="say the same"):
        Query.of([first, "lawn"], second, language=language)
    with pytest.raises(OpenCityError, match="say the same"):
        opencity.classify(town_cloud, tmp_path / "a.tif", [first, "lawn", second], language=language)


@pytest.mark.parametrize(("first", "second"), [("glass", "grass"), ("planes", "plans"), ("roof", "red roof")])
def test_different_phrases_are_told_apart(first, second):
    assert Query.of(first, second).negative == [second]


@pytest.fixture
def no_locale(monkeypatch, tmp_path):
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(languages.Path, "home", lambda: tmp_path)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"LANG": "nl_BE.UTF-8"}, "nl"),
        ({"LANG": "nl_NL", "LC_ALL": "de_DE@euro"}, "de"),
        ({"LANG": "en_GB", "LANGUAGE": "fr:en"}, "fr"),
        ({"LC_ALL": "C", "LANGUAGE": "fr"}, "en"),
        *(({"LANG": name}, "en") for name in ("C.UTF-8", "POSIX", "tlh_XX")),
    ],
)
def test_the_systems_language(no_locale, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert choose_language(None) == expected
    assert [choose_language(name) for name in ("pt-BR", "Spanish", "Deutsch")] == ["pt", "es", "de"]


def test_the_language_of_macos_and_of_windows(no_locale, monkeypatch, tmp_path):
    monkeypatch.setattr(languages, "sys", SimpleNamespace(platform="darwin"))
    assert choose_language(None) == "en"
    preferences = tmp_path / "Library/Preferences/.GlobalPreferences.plist"
    preferences.parent.mkdir(parents=True)
    preferences.write_bytes(plistlib.dumps({"AppleLanguages": ["sv-SE", "en"]}, fmt=plistlib.FMT_BINARY))
    assert choose_language(None) == "sv"
    kernel = SimpleNamespace(GetUserDefaultUILanguage=lambda: 0x0413)
    monkeypatch.setattr(languages, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(languages, "ctypes", SimpleNamespace(windll=SimpleNamespace(kernel32=kernel)))
    assert choose_language(None) == "nl"


def test_an_unknown_language_is_refused():
    with pytest.raises(OpenCityError, match="Choose among en, nl"):
        choose_language("elvish")


def test_a_dutch_user_finds_trees_in_dutch_and_in_english(town_cloud, tmp_path):
    trees = bands(town_cloud, tmp_path, "tree")[0].ravel()
    done = command("score", town_cloud, "-p", "boom", "-o", tmp_path / "a.tif", LANGUAGE="nl", LC_ALL=None)
    assert (done.returncode, tags_of(tmp_path / "a.tif")["LANGUAGE"]) == (0, "nl")
    with rasterio.open(tmp_path / "a.tif") as raster:
        dutch = raster.read(1)
    np.testing.assert_array_equal(dutch, bands(town_cloud, tmp_path, "een boom", language="nl")[0])
    for found in dutch, bands(town_cloud, tmp_path, "tree", language="nl")[0]:
        assert np.corrcoef(found.ravel(), trees)[0, 1] > 0.9
    assert np.corrcoef(bands(town_cloud, tmp_path, "boom")[0].ravel(), trees)[0, 1] < 0.6


def test_a_language_that_the_model_reads_badly_is_named(town_cloud, tmp_path, capsys):
    opencity.score(town_cloud, tmp_path / "a.tif", "tie", language="fi")
    assert "Finnish words. Write the phrases in English" in capsys.readouterr().err


def test_a_model_that_knows_only_english_gets_no_foreign_caption(town_cloud, tmp_path, monkeypatch):
    monkeypatch.setattr(wording, "is_multilingual", lambda model, reporter: False)
    np.testing.assert_array_equal(bands(town_cloud, tmp_path, language="nl"), bands(town_cloud, tmp_path))


@pytest.mark.parametrize(
    "query",
    [
        {"positive": "flat roof", "negative": "pitched roof"},
        {"positive": "plat dak", "negative": "schuin dak", "language": "nl"},
        {"positive": "factory", "negative": "cottage"},
        {"preset": "building-age"},
        {"preset": "property-value"},
    ],
)
def test_two_kinds_of_building_rank_buildings(town_cloud, building_numbers, tmp_path, query):
    maps = {}
    for among, recorded in ("auto", "building"), ("all", "all"):
        with rasterio.open(opencity.score(town_cloud, tmp_path / "a.tif", among=among, **query).raster) as it:
            maps[among] = it.read(1)
            assert it.tags()["AMONG"] == recorded
    found = maps["auto"]
    roofs = building_numbers > 0
    ranked = np.isfinite(found)
    assert ranked[roofs].mean() > 0.9 > 0.25 > ranked[~roofs].mean()
    assert roofs[found > np.nanpercentile(found, 95)].mean() > 0.8
    numbers = np.unique(building_numbers[ranked & roofs])
    by_building = [[np.nanmean(it[building_numbers == n]) for n in numbers] for it in maps.values()]
    assert spearmanr(*by_building).statistic > 0.9
    assert np.isfinite(maps["all"]).all()


@pytest.mark.parametrize(
    "query",
    [
        {"positive": "building"},
        {"preset": "building"},
        {"positive": "red roof", "negative": "red car"},
        {"positive": "lawn", "negative": "tree"},
        {"positive": "flat roof", "negative": "pitched roof", "levels": [0]},
    ],
)
def test_any_other_query_ranks_every_place(town_cloud, tmp_path, query):
    with rasterio.open(opencity.score(town_cloud, tmp_path / "a.tif", **query).raster) as raster:
        assert raster.tags()["AMONG"] == "all"
        assert np.isfinite(raster.read(1)).all()


def test_the_papers_method_keeps_plain_equation_two(block, tmp_path):
    small = {"views": 2, "points": 500, "whole_views": True, "model": "timm/ViT-B-16-SigLIP2"}
    cloud = opencity.build(block, tmp_path / "c.opencity", crs=coded.CRS, method="paper", **small).cloud
    assert tags_of(opencity.score(cloud, tmp_path / "a.tif", preset="building-age").raster)["AMONG"] == "all"


def test_explain_and_export_points_compare_as_score_does(town, town_cloud, tmp_path):
    pair = {"positive": "flat roof", "negative": "pitched roof", "reporter": Reporter()}
    buildings = gpd.read_file(town.buildings).union_all()
    places = tmp_path / "places.gpkg"
    sheet = opencity.explain(town_cloud, tmp_path / "a.html", count=2, views=2, places=places, **pair)
    assert gpd.read_file(places).intersects(buildings).all()
    assert "Language: en. Ranked among: building." in sheet.html.read_text("utf-8")
    with pytest.raises(OpenCityError, match="only buildings are ranked"):
        opencity.explain(town_cloud, tmp_path / "a.html", at=(550250, 5800255), **pair)
    points = laspy.read(opencity.export_points(town_cloud, tmp_path / "a.laz", **pair).output)
    best = points.score > np.percentile(points.score, 95)
    xy = gpd.points_from_xy(np.array(points.x)[best], np.array(points.y)[best])
    assert xy.intersects(buildings.buffer(1)).mean() > 0.8
    (record,) = (it for it in [*points.vlrs, *points.evlrs] if it.user_id == "OpenCity")
    assert json.loads(record.record_data)["AMONG"] == "building"
