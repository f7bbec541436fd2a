"""No algorithm spoils what its run depends on, and a result that is loaded can be written again."""

import json

import geopandas
import pytest
from PIL import Image

from qgis_side.props import add_memory_layer, square, write_ramp
from support import project
from support.project import Input, snapshot

POLYGONS = "Polygon?crs=EPSG:25832"


def path_parameters():
    from qgis.core import QgsApplication

    kinds = ("file", "source", "vector", "raster", "layer", "multilayer", "mesh", "pointcloud")
    return {
        algorithm.name(): (
            {it.name(): it.type() for it in algorithm.parameterDefinitions() if it.type() in kinds},
            {
                it.name(): ".opencity"
                if it.type() == "folderDestination"
                else f".{it.defaultFileExtension()}"
                for it in algorithm.destinationParameterDefinitions()
            },
        )
        for algorithm in QgsApplication.processingRegistry().providerById("opencity").algorithms()
        if hasattr(algorithm, "execute")
    }


def errors_of(name, runs):
    """Run without the check of the values, which would ask for the parameters that are no paths."""
    from qgis.core import (
        QgsApplication,
        QgsProcessingContext,
        QgsProcessingException,
        QgsProcessingFeedback,
        QgsProject,
    )

    errors = []
    for parameters in runs:
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"opencity:{name}")
        try:
            algorithm.processAlgorithm(parameters, context, QgsProcessingFeedback())
            errors.append("")
        except QgsProcessingException as error:
            errors.append(str(error))
    return errors


def open_and_close(raster):
    """QGIS adds its statistics to a VRT, and to an existing .aux.xml, whenever it opens the raster."""
    from qgis.core import QgsRasterLayer

    assert QgsRasterLayer(raster).isValid()


def test_every_output_of_every_algorithm_is_refused_on_every_input(qgis, tmp_path):
    root = tmp_path / "inputs"
    photo = project.styled_raster(root / "photo.tif", 3)
    by_type = {
        "file": Input(*project.texts(root, some_json="{}")),
        "source": project.layer(root / "parcels.shp"),
        "vector": project.layer(root / "districts.gpkg"),
        "raster": project.styled_raster(root / "score.tif"),
        "layer": project.mosaic(root / "mosaic"),
    }
    cloud = project.cloud(root / "city.opencity", photo)
    qgis.call(open_and_close, by_type["layer"].path)
    before = snapshot(root)
    algorithms = qgis.call(path_parameters)
    assert len(algorithms) >= 16
    for name, (inputs, outputs) in algorithms.items():
        runs = []
        for parameter, kind in inputs.items():
            given = cloud if parameter == "CLOUD" else by_type[kind]
            if (name, kind) == ("build", "file"):
                continue  # The backend sees the mesh and the cloud, and has a test of its own.
            for output, suffix in outputs.items():
                for number, target in enumerate(given.files):
                    link = tmp_path / f"{name}-{parameter}-{output}-{number}{suffix}"
                    link.symlink_to(target)
                    inside = [target / f"new{suffix}"] if target.is_dir() else [target] * (name != "build")
                    runs += [{parameter: given.path, output: path} for path in (link, *inside)]
        for run, error in zip(runs, qgis.call(errors_of, name, runs), strict=True):
            assert "an input" in error, (name, run)
    after, statistics = snapshot(root), root / "score.tif.aux.xml"
    assert after[statistics].startswith(b"<PAMDataset")
    assert after | {statistics: before[statistics]} == before


def mark_with(layer, picture):
    from qgis.core import QgsFillSymbol, QgsProject, QgsRasterFillSymbolLayer

    symbol = QgsFillSymbol([QgsRasterFillSymbolLayer(picture)])
    QgsProject.instance().mapLayer(layer).renderer().setSymbol(symbol)


def test_a_sheet_replaces_nothing_that_it_draws(qgis, tmp_path):
    ramp = write_ramp(tmp_path / "ramp.tif")
    for name in ("page-1.png", "pattern.png"):
        Image.new("RGB", (9, 9)).save(tmp_path / name)
    districts = qgis.call(add_memory_layer, POLYGONS, [[square(0)]])
    qgis.call(mark_with, districts, tmp_path / "pattern.png")
    before = snapshot(tmp_path)
    for parameters in (
        {"BACKDROP": tmp_path / "page-1.png", "DISTRICTS": districts, "OUTPUT": tmp_path / "page.png"},
        {"OVERLAY": districts, "OUTPUT": tmp_path / "pattern.png"},
    ):
        assert "replace an input" in qgis.attempt("opencity:exportmap", INPUT=ramp, **parameters).error
    assert snapshot(tmp_path) == before


def test_a_sink_may_be_another_table_of_its_input_but_not_the_same(qgis, tmp_path):
    raster = project.raster(tmp_path / "score.tif")
    parcels = project.layer(tmp_path / "parcels.gpkg").path
    table = f"ogr:dbname='{parcels}' table=\"{{}}\" (geom)"
    for output in (table.format("Parcels"), parcels.with_suffix("")):
        assert "an input" in qgis.attempt("opencity:join", RASTER=raster, INPUT=parcels, OUTPUT=output).error
    qgis.run("opencity:join", RASTER=raster, INPUT=parcels, OUTPUT=table.format("joined"))
    assert "score_mean" in geopandas.read_file(parcels, layer="joined")
    assert "score_mean" not in geopandas.read_file(parcels, layer="parcels")


def test_a_sink_takes_stale_indexes_away_and_leaves_the_style_of_its_namesake(qgis, tmp_path):
    raster = project.styled_raster(tmp_path / "score.tif").path
    parcels = project.layer(tmp_path / "parcels.gpkg").path
    index, style = *project.texts(tmp_path, score_qix="old"), tmp_path / "score.qml"
    (joined,) = qgis.run("opencity:join", RASTER=raster, INPUT=parcels, OUTPUT=tmp_path / "score.shp").layers
    assert len(joined["rows"]) == 3
    assert (index.exists(), style.read_text()) == (False, "<qgis/>")


def test_nothing_is_left_beside_an_input(qgis, tmp_path):
    folder = tmp_path / "inputs"
    raster, photo = project.raster(folder / "score.tif"), project.raster(folder / "photo.tif", 3)
    parcels = project.layer(folder / "parcels.gml").path
    for leftover in [*folder.glob("*.xsd"), *folder.glob("*.gfs")]:
        leftover.unlink()
    before = snapshot(folder)
    qgis.run("opencity:join", RASTER=raster, INPUT=parcels)
    qgis.run("opencity:exportmap", INPUT=raster, BACKDROP=photo, OVERLAY=parcels, OUTPUT=tmp_path / "map.png")
    qgis.run("opencity:inspect", ORTHOPHOTO=photo)
    assert snapshot(folder).keys() == before.keys()


AS_WINDOWS = """
import glob, os
replace = os.replace
def refusing(source, target):
    held = {{os.path.realpath(link) for link in glob.glob("/proc/{pid}/fd/*")}}
    if held & {{os.fspath(source), os.fspath(target)}}:
        raise PermissionError(13, "The file is being used by another process")
    replace(source, target)
os.replace = refusing
"""


def run_as_windows(mock, name, parameters):
    """Neither QGIS nor the backend can replace a file that QGIS has open."""
    import os
    from unittest.mock import patch

    from opencity.opencity_plugin import child

    start, scope = child._start, {}

    def start_as_windows(command, environment):
        main = "\nimport runpy; runpy.run_module('opencity', run_name='__main__')"
        return start([command[0], "-c", mock + main, *command[3:]], environment)

    exec(mock, scope)
    try:
        with patch.object(child, "_start", start_as_windows):
            return run(name, parameters)["error"]  # noqa: F821
    finally:
        os.replace = scope["replace"]


def shown(layer):
    from qgis.core import QgsProject

    layer = QgsProject.instance().mapLayer(layer)
    return layer.isValid() and describe(layer)  # noqa: F821


@pytest.mark.parametrize("output", ["views.tif", "joined.gpkg", "joined.shp"])
def test_a_result_that_is_loaded_can_be_written_again(qgis, tmp_path, output):
    name, parameters = "opencity:outline", {"CLOUD": project.STORED_CLOUD}
    if output != "views.tif":
        name, parameters = "opencity:join", {"RASTER": write_ramp(tmp_path / "ramp.tif")}
        parameters["INPUT"] = qgis.call(add_memory_layer, POLYGONS, [[square(0)]])
    parameters["OUTPUT"] = path = tmp_path / output
    (first,) = (
        layer for layer in qgis.run(name, **parameters).layers if layer["source"].startswith(str(path))
    )
    mock, earlier = AS_WINDOWS.format(pid=qgis.process.pid), path.stat().st_ino
    assert qgis.call(run_as_windows, mock, name, parameters) == ""
    assert path.stat().st_ino != earlier
    assert qgis.call(shown, first["id"]) == first
    failing = {"CLOUD": tmp_path / "none"} if output == "views.tif" else {"BAND": 9}
    assert qgis.call(run_as_windows, mock, name, parameters | failing)
    assert qgis.call(shown, first["id"]) == first


def run_with_room(room, name, parameters):
    """From the moment that the result is written, no file may grow past `room` bytes."""
    import resource
    from contextlib import contextmanager
    from unittest.mock import patch

    from opencity.opencity_plugin.sheet import export
    from opencity.processing_provider import sinks

    atomic_write, limits = sinks.atomic_write, resource.getrlimit(resource.RLIMIT_FSIZE)

    @contextmanager
    def filling(path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with atomic_write(path) as scratch:
                yield scratch
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with patch.object(sinks, "atomic_write", filling), patch.object(export, "atomic_write", filling):
        return run(name, parameters)["error"]  # noqa: F821


@pytest.mark.parametrize("suffix", [".csv", ".geojson", ".shp", ".pdf", ".svg", ".png"])
def test_a_disk_that_fills_at_the_end_leaves_the_earlier_result(qgis, tmp_path, suffix):
    ramp, output = write_ramp(tmp_path / "ramp.tif"), tmp_path / "out" / f"result{suffix}"
    name, parameters = "opencity:exportmap", {"INPUT": ramp, "OUTPUT": output, "DPI": 50}
    if suffix in (".csv", ".geojson", ".shp"):
        layer = qgis.call(add_memory_layer, POLYGONS, [[square(left)] for left in range(20)])
        name, parameters = "opencity:join", {"RASTER": ramp, "INPUT": layer, "OUTPUT": output}
    qgis.run(name, **parameters)
    before = snapshot(output.parent)
    error = qgis.call(run_with_room, output.stat().st_size - 40, name, parameters)
    assert "space" in error
    assert snapshot(output.parent) == before


def cancel_as_windows(parameters):
    """No scratch file can be deleted."""
    from unittest.mock import patch

    with patch("os.unlink", side_effect=PermissionError(13, "WinError 32")):
        return run("opencity:join", parameters, "Reading")["error"]  # noqa: F821


def test_cancel_is_not_hidden_by_a_scratch_file_that_is_open(qgis, tmp_path):
    layer = qgis.call(add_memory_layer, POLYGONS, [[square(0)]])
    error = qgis.call(cancel_as_windows, {"RASTER": write_ramp(tmp_path / "ramp.tif"), "INPUT": layer})
    assert "Cancelled" in error and "WinError" not in error


def test_a_sink_may_have_any_legal_name(qgis, tmp_path):
    ramp = write_ramp(tmp_path / "ramp.tif")
    layer = qgis.call(add_memory_layer, POLYGONS, [[square(0)]])
    output = tmp_path / "!GIS #1 50%? a:b.zip" / "-{a}! c:d.geojson"
    qgis.run("opencity:join", RASTER=ramp, INPUT=layer, OUTPUT=output)
    assert json.loads(output.read_bytes())["features"][0]["properties"]["score_mean"] == 4.5


def test_a_sink_with_no_ending_is_a_geopackage(qgis, tmp_path):
    ramp = write_ramp(tmp_path / "ramp.tif")
    layer = qgis.call(add_memory_layer, POLYGONS, [[square(0)]])
    outcome = qgis.run("opencity:join", RASTER=ramp, INPUT=layer, OUTPUT=tmp_path / "joined")
    assert outcome.outputs["OUTPUT"] == outcome.layers[0]["source"] == str(tmp_path / "joined.gpkg")
