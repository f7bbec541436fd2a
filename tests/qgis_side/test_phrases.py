"""The language and the meaning of phrases, from the toolbox."""

import rasterio


def set_locale(name):
    from qgis.core import QgsSettings

    QgsSettings().setValue("locale/overrideFlag", bool(name))
    QgsSettings().setValue("locale/userLocale", name)


def recorded(qgis, algorithm, path, tag, **options):
    qgis.run(f"opencity:{algorithm}", OUTPUT=path, **options)
    with rasterio.open(path) as raster:
        return raster.tags()[tag]


def test_phrases_are_read_in_the_language_of_qgis(qgis, town_cloud, tmp_path):
    boom = {"CLOUD": town_cloud, "POSITIVE": "boom"}
    classes = {"CLOUD": town_cloud, "CLASSES": "boom\ndak"}
    try:
        qgis.call(set_locale, "nl_NL")
        assert recorded(qgis, "score", tmp_path / "a.tif", "LANGUAGE", **boom) == "nl"
        assert recorded(qgis, "classify", tmp_path / "b.tif", "LANGUAGE", **classes) == "nl"
        assert recorded(qgis, "score", tmp_path / "c.tif", "LANGUAGE", LANGUAGE="de", **boom) == "de"
        qgis.call(set_locale, "eo")
        assert recorded(qgis, "score", tmp_path / "d.tif", "LANGUAGE", **boom) == "en"
    finally:
        qgis.call(set_locale, "")


def test_two_kinds_of_roof_rank_buildings_unless_all_places_are_chosen(qgis, town_cloud, tmp_path):
    pair = {"CLOUD": town_cloud, "POSITIVE": "flat roof", "NEGATIVE": "pitched roof"}
    assert recorded(qgis, "score", tmp_path / "a.tif", "AMONG", **pair) == "building"
    assert recorded(qgis, "score", tmp_path / "b.tif", "AMONG", AMONG="all", **pair) == "all"


def test_a_negation_is_refused_in_the_dialogs_words(qgis, town_cloud):
    outcome = qgis.attempt("opencity:score", CLOUD=town_cloud, POSITIVE="roof without tiles")
    assert "Give “roof” as “Look for”, and “roof tiles” as “Rather than”" in outcome.error
