"""No output of any command may spoil anything that its run depends on."""

import inspect
import json
import os
import re
from itertools import chain

import pytest

import opencity
from opencity import OpenCityError, cli
from opencity.io.guard import guard
from opencity.options.table import COMMANDS
from opencity.reporting import Reporter
from support import coded, project
from support.project import Input, snapshot
from support.systems import HAS_SYMLINKS, link

pytestmark = pytest.mark.slow

OUTPUTS = {
    "sample": {"output_dir": ""},
    "inspect": {"output": ".tif"},
    "build": {"output": ".opencity"},
    "render": {"output": ".tif", "heights": ".tif"},
    "prepare": {"export": ""},
    "find": {"output": ".shp", "raster": ".tif", "sheet": ".html", "save_question": ".json"},
    "change": {"output": ".gpkg", "sheet": ".html"},
    "ask": {"output": ".gpkg", "save_question": ".json"},
    "score": {"output": ".tif"},
    "classify": {"output": ".tif"},
    "coverage": {"output": ".tif"},
    "rate": {"output": ".tif"},
    "join": {"output": ".gpkg"},
    "disaggregate": {"output": ".gpkg", "balance": ".gpkg"},
    "draw_sample": {"output": ".gpkg"},
    "estimate_area": {"output": ".json", "html": ".html"},
    "evaluate": {"output": ".json", "html": ".html"},
    "calibrate": {"output": ".tif"},
    "predict": {"output": ".shp", "raster": ".tif", "save_model": ".npz", "report": ".json", "html": ".html"},
    "similar": {"output": ".tif"},
    "explain": {"output": ".html", "places": ".gpkg"},
    "export_points": {"output": ".laz"},
    "embed": {"output": ".parquet"},
}
REQUIRED = {
    "classify": {"classes": ["roof", "tree"]},
    "rate": {"endpoint": "unused", "model": "unused"},
    "calibrate": {"field": "year"},
    "disaggregate": {"field": "year"},
}
REFUSED = "(replace|inside) an input"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    surface = project.styled_raster(root / "heights.tif")
    photo, not_photo, table, saved, checkpoint = project.texts(
        root, a_png="a", b_png="b", years_csv="id,year", kept_npz="model", sam_pth="weights"
    )
    layers = ("vector", "area", "footprints", "truth", "labels", "features", "not_features")
    layers += ("yes", "no", "examples")
    layers += ("extend", "zones", "targets")
    question, vocabulary = project.texts(root, pools_json='{"opencity_question": 1}', things_txt="carport")
    return root, {
        "cloud": project.cloud(
            root / "a.opencity", project.mosaic(root / "a"), surface, project.model(root / "local")
        ),
        "more_clouds": project.cloud(root / "b.opencity", project.mesh(root / "b")),
        "before": project.cloud(root / "c.opencity", project.mesh(root / "c")),
        "after": project.cloud(root / "d.opencity", project.mesh(root / "d")),
        "before_source": project.mosaic(root / "e"),
        "after_source": project.mosaic(root / "f"),
        "source": project.mosaic(root / "source"),
        "surface": project.styled_raster(root / "surface.tif"),
        "ground": project.styled_raster(root / "ground.tif"),
        "raster": project.styled_raster(root / "score.tif"),
        "model": project.model(root / "model"),
        "sam_model": Input(checkpoint),
        "photo": Input(photo),
        "not_photo": Input(not_photo),
        "table": Input(table),
        "saved_model": Input(saved),
        "question": Input(question),
        "vocabulary": Input(vocabulary),
    } | {name: project.layer(root / f"{name}{'.shp' if name == 'vector' else '.gpkg'}") for name in layers}


def path_options(command):
    """Those whose type is a path in Python, or whose placeholder is one on the command line."""
    parameters = inspect.signature(getattr(opencity, command)).parameters.values()
    typed = {it.name for it in parameters if re.search("PathLike|LayerLike|CloudLike", str(it.annotation))}
    actions = cli.make_parser()._subparsers._group_actions[0].choices[command.replace("_", "-")]._actions
    placeholders = ("FILE", "VECTOR", "CLOUD", "SOURCE", "RASTER", "FOLDER", "DSM", "TABLE", "PHOTO")
    named = {it.dest for it in actions if str(it.metavar).startswith(placeholders)}
    return sorted(typed | named | {"sam_model"} & {it.dest for it in actions})


def spellings(target, suffix, folder):
    """Yield names of `target`, one at a time. The links have the ending that the output needs."""
    yield target
    yield os.path.relpath(target.parent / ".." / target.parent.name / target.name)
    alias = folder / f"link{suffix}"
    for make in [alias.symlink_to] * HAS_SYMLINKS + [alias.hardlink_to] * target.is_file():
        make(target)
        yield alias / f"new{suffix}" if target.is_dir() else alias
        alias.unlink()
    if target.is_dir():
        yield target / "below" / f"new{suffix}"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_output_is_refused_on_every_input(command, inputs, tmp_path, monkeypatch):
    root, given = inputs
    monkeypatch.chdir(tmp_path)  # Windows has no relative path to another drive.
    options = COMMANDS[command].options
    assert {name for name, option in options.items() if option.is_output} == set(OUTPUTS[command])
    paths = [name for name in path_options(command) if name not in OUTPUTS[command]]
    if "source" in options and options["source"].required:
        paths.remove("ground")  # Only a city model takes one. test_render.py guards that.
    arguments = {name: given[name].path for name in paths} | REQUIRED.get(command, {})
    arguments |= {name: tmp_path / f"{name}{suffix}" for name, suffix in OUTPUTS[command].items()}
    if "more_clouds" in arguments:
        arguments["more_clouds"] = [arguments["more_clouds"]]
    before = snapshot(root)
    for output, suffix in OUTPUTS[command].items():
        targets = [file for name in paths for file in given[name].files]
        capitals = [root / str(given[name].path.relative_to(root)).upper() for name in paths]
        for spelling in chain(capitals, *(spellings(target, suffix, tmp_path) for target in targets)):
            with pytest.raises(OpenCityError, match=REFUSED):
                getattr(opencity, command)(**arguments | {output: spelling}, reporter=Reporter())
    assert snapshot(root) == before
    assert not list(tmp_path.iterdir())


def test_an_implied_output_is_guarded_too(inputs, tmp_path):
    root, given = inputs
    raster, vector, cloud = (given[name].path for name in ("raster", "vector", "cloud"))
    for name in ("r.html", "p.report.json", "q.report.html", "s.dbf"):
        link(tmp_path / name, vector.with_suffix(".dbf"))
    for run in (
        lambda: opencity.calibrate(raster, vector, root / "score.tiff", field="year"),
        lambda: opencity.coverage(cloud, root / "heights.tiff"),
        lambda: opencity.export_points(cloud, root / "heights.laz"),
        lambda: opencity.predict(cloud, vector, output=root / "vector.tif"),
        lambda: opencity.evaluate(raster, vector, tmp_path / "r.json"),
        lambda: opencity.predict(cloud, vector, output=tmp_path / "p.gpkg"),
        lambda: opencity.predict(cloud, vector, output=tmp_path / "q.gpkg"),
        lambda: opencity.join(raster, vector, tmp_path / "s.shp"),
        lambda: opencity.join(raster, vector.with_suffix(".dbf"), vector),
        lambda: opencity.join(raster, f"{given['area'].path}|layername=area", given["area"].path),
        lambda: opencity.calibrate(given["source"].path, vector, given["source"].parts[0], field="year"),
        lambda: opencity.inspect(root / "source" / "sheets", root / "source" / "sheets" / "new.tif"),
        lambda: opencity.build(given["source"].path, cloud, area=cloud / "outline.geojson"),
    ):
        with pytest.raises(OpenCityError, match=REFUSED):
            run()


def test_two_outputs_may_not_collide(inputs, tmp_path):
    _, given = inputs
    alias = tmp_path / "link" if HAS_SYMLINKS else tmp_path / ".." / tmp_path.name.upper()
    if HAS_SYMLINKS:
        alias.symlink_to(tmp_path)
    for outputs in (
        {"output": tmp_path / "a.tif", "raster": tmp_path / "a.tiff"},
        {"output": tmp_path / "a.gpkg", "report": tmp_path / "a.gpkg" / "r.json"},
        {"output": tmp_path / "a.gpkg", "html": alias / "A.Report.json"},
    ):
        with pytest.raises(OpenCityError, match="collides with another output"):
            opencity.predict(given["cloud"].path, given["vector"].path, **outputs)


def test_the_companion_of_a_bystander_is_not_taken(tmp_path):
    project.texts(tmp_path, city_obj="", city_prj="mine", trees_gpkg="", trees_qml="<renderer-v2/>")
    for name in ("city.shp", "trees.tif", "trees.laz"):
        with pytest.raises(OpenCityError, match="would replace that of"):
            guard([tmp_path / name], [])


def test_results_may_lie_beside_a_source_and_a_second_run_does_not_open_it(tmp_path, monkeypatch):
    mesh = project.mesh(tmp_path)
    cloud = project.cloud(tmp_path / "city.opencity", mesh).path
    parcels = project.layer(tmp_path / "parcels.gpkg").path
    monkeypatch.setattr("opencity.sources.opening.read_source", lambda *_: pytest.fail("it was opened"))
    for _ in range(2):
        views = opencity.coverage(cloud, tmp_path / "city.tif", reporter=Reporter()).raster
        opencity.export_points(cloud, tmp_path / "points.laz", reporter=Reporter())
    for _ in range(2):
        assert opencity.join(project.raster(views), parcels, tmp_path / "city.gpkg").rows == 3


def test_the_files_of_a_source_that_cannot_be_opened_are_still_kept(tmp_path):
    mesh = project.mesh(tmp_path / "mesh")
    cloud = project.cloud(tmp_path / "city.opencity", mesh).path
    mesh.path.write_text("")
    with pytest.raises(OpenCityError, match=REFUSED):
        opencity.coverage(cloud, mesh.parts[-1])
    assert opencity.coverage(cloud, project.raster(tmp_path / "other.tif")).style.exists()


def test_a_tileset_keeps_the_tilesets_below_it(tmp_path):
    inner, _ = coded.as_earth_centred_tiles(tmp_path)
    content = json.loads(inner.read_bytes())
    root = {"boundingVolume": {"sphere": [0, 0, 0, 7e6]}, "geometricError": 1e4, "refine": "REPLACE"}
    top = tmp_path / "top.json"
    top.write_text(json.dumps(content | {"root": root | {"content": {"uri": inner.name}}}))
    cloud = project.cloud(tmp_path / "city.opencity", Input(top)).path
    with pytest.raises(OpenCityError, match=REFUSED):
        opencity.predict(cloud, output=tmp_path / "a.tif", report=inner)
