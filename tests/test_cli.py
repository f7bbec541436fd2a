"""What every command does on entry, and how the command line shows a failure."""

import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from os import environ
from pathlib import Path

import pandas as pd
import pytest
import rasterio

from opencity.api.entry import public
from opencity.cli import main
from support import project
from support.running import command

pytestmark = pytest.mark.slow

BUG = "import opencity.commands.sample as module; module.lay_out = lambda rng: None.lots"


@pytest.fixture
def foreign(tmp_path):
    """The variables of another installation, whose PROJ has an older database."""
    folder = tmp_path / "proj"
    folder.mkdir()
    shutil.copy(Path(rasterio.__file__).with_name("proj_data") / "proj.db", folder)
    with closing(sqlite3.connect(folder / "proj.db")) as database, database:
        database.execute("UPDATE metadata SET value = 0 WHERE key = 'DATABASE.LAYOUT.VERSION.MINOR'")
    return str(folder)


def test_layer_crs_overrides_the_main_or_only_layer_and_is_the_default_of_others():
    @public("predict")
    def predict(vector=None, *, area=None, table=None, encoding=None, layer_crs=None):
        return [file and (file.encoding, file.crs, file.default_crs) for file in (vector, area, table)]

    said = {"encoding": "cp1250", "layer_crs": "EPSG:2180"}
    main, other, table = ("cp1250", "EPSG:2180", None), ("cp1250", None, "EPSG:2180"), ("cp1250", None, None)
    assert predict("a.shp", area="b.shp", table="c.csv", **said) == [main, other, table]
    assert predict(area="b.shp", **said) == [None, main, None]


def test_a_bug_is_called_ours_in_one_line(tmp_path):
    plain = command("sample", "-o", tmp_path, before=BUG)
    (line,) = plain.stderr.splitlines()
    assert plain.returncode == 1
    assert all(words in line for words in ("bug in OpenCity", "AttributeError", "report", "--debug"))
    events = command("--json", "sample", "-o", tmp_path, before=BUG)
    assert events.returncode == 1
    event = json.loads(events.stdout)
    assert (event["event"], f"Error: {event['text']}") == ("error", line)
    assert "lay_out(rng)" in "".join(event["frames"])


@pytest.mark.parametrize("code_page", ["cp437", "cp932"])
def test_help_and_results_reach_a_console_in_a_legacy_code_page(code_page, tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), code_page)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["coverage", str(project.STORED_CLOUD), "-o", str(tmp_path / "Łódź.tif")]) == 0
    with pytest.raises(SystemExit, match="0"):
        main(["classify", "--help"])
    console.seek(0)
    shown = console.read()
    assert "\\u0141" in shown and "--preset" in shown


def test_debug_shows_the_traceback_before_or_after_the_command(tmp_path):
    for words in (["--debug", "coverage"], ["coverage", "--debug"]):
        failed = command(*words, tmp_path / "none", "-o", tmp_path / "a.tif")
        assert failed.returncode == 1
        assert "Traceback" in failed.stderr and "no such cloud" in failed.stderr.splitlines()[-1]


def test_find_and_ask_end_with_their_result_as_an_event(town_cloud, town, tmp_path):
    for words, expected in (
        (["find", town_cloud, "-p", "volcano"], {"count": 0, "area_m2": 0, "sheet": None}),
        (
            ["ask", town_cloud, town.parcels, "-p", "water"],
            {"columns": ["answer", "confidence"], "unseen": 0},
        ),
    ):
        done = command("--json", *words, "-o", tmp_path / "a.gpkg")
        assert (done.returncode, done.stderr) == (0, "")
        *_, result = map(json.loads, done.stdout.splitlines())
        assert {name: result[name] for name in expected} == expected


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_installations_proj_is_ignored(variable, foreign, tmp_path):
    inputs = [project.raster(tmp_path / "score.tif"), project.layer(tmp_path / "parcels.gpkg").path]
    variables = {variable: foreign, "GDAL_DATA": foreign}
    joined = command("join", *inputs, "-o", tmp_path / "a.csv", **variables)
    assert (joined.returncode, joined.stderr) == (0, "")
    script = (
        "import os, sys, rasterio, opencity; opencity.join(*sys.argv[1:4]); "
        "opencity.coverage(*sys.argv[4:]); print(ascii(os.environ['GDAL_DATA']))"
    )
    words = [
        sys.executable,
        "-c",
        script,
        *inputs,
        tmp_path / "b.csv",
        project.STORED_CLOUD,
        tmp_path / "c.tif",
    ]
    assert subprocess.check_output(words, env=environ | variables, text=True).strip() == ascii(foreign)
    for name in ("a.csv", "b.csv"):
        assert pd.read_csv(tmp_path / name).score_cover.tolist() == [1, 1, 1]
    with rasterio.open(tmp_path / "c.tif") as written:
        assert written.crs.to_epsg() == 32632
