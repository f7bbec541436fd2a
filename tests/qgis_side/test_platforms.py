"""The plugin in a real QGIS that is told it is QGIS 4, or on another computer."""

import pytest

pytestmark = pytest.mark.slow


def raster_formats():
    from qgis.core import QgsApplication, QgsRasterFileWriter

    provider = QgsApplication.processingRegistry().providerById("opencity")
    pairs = provider.supportedOutputRasterLayerFormatAndExtensions()
    return pairs, [(QgsRasterFileWriter.driverForExtension(it), it) for it in ("tif", "tiff")]


def test_qgis_4_is_offered_only_geotiff(qgis):
    offered, geotiff = qgis.call(raster_formats)
    assert offered == geotiff


def calls_in_qgis_4():
    """The dialog has `showWidget` from 4.2 on, and later the registry loads the results."""
    from unittest import mock

    from opencity.opencity_plugin import dialogs

    with mock.patch("processing.createAlgorithmDialog") as create:
        dialogs.open_dialog("setup")
    with mock.patch.object(dialogs, "QgsApplication") as application:
        dialogs.load_results("algorithm", "context", "feedback", "parameters")
    loading = application.processingRegistry().handleAlgorithmResults
    return [call[0] for call in create.return_value.mock_calls], loading.call_args.args


def test_the_dialog_and_the_results_are_handled_as_qgis_4_does(qgis):
    assert qgis.call(calls_in_qgis_4) == [["showWidget"], ["algorithm", "context", "parameters", "feedback"]]


def set_up_on_arm(folder):
    from unittest import mock

    with mock.patch("platform.machine", return_value="aarch64"):
        return run("opencity:setup", {"FOLDER": folder})["error"]  # noqa: F821


def test_an_unsupported_computer_is_told_before_anything_is_made(qgis, tmp_path):
    error = qgis.call(set_up_on_arm, tmp_path / "new")
    assert "cannot be set up on this computer: it runs Linux on aarch64" in error
    assert "Traceback" not in error and "connection" not in error
    assert not (tmp_path / "new").exists()
