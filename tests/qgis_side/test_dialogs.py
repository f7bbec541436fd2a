import pytest

from opencity.options.table import COMMANDS
from qgis_side.reference import PAGE, describe_algorithms, is_required, page

pytestmark = pytest.mark.slow


@pytest.fixture
def algorithms(qgis):
    return qgis.call(describe_algorithms)


def test_every_dialog_is_short_and_explains_itself(algorithms):
    assert len(algorithms) >= 10
    for algorithm in algorithms:
        assert algorithm["icon"] and len(algorithm["help"]) > 80, algorithm["id"]
        assert [found["name"] for found in algorithm["parameters"] if not found["help"]] == [], algorithm[
            "id"
        ]
        required = [found for found in algorithm["parameters"] if is_required(found) and not found["output"]]
        assert len(required) <= 4 and not any(found["advanced"] for found in required), algorithm["id"]


def test_the_toolbox_is_grouped_by_job_and_each_help_opens_with_the_use_and_the_next_step(algorithms):
    groups = [group.partition(". ")[2] for group in sorted({it["group"] for it in algorithms})]
    assert groups == ["Prepare", "Ask", "Measure", "Learn", "Check", "Share", "The paper"]
    for algorithm in algorithms:
        opening = algorithm["help"].partition("\n")[0]
        assert opening.startswith("Use it ") and ". Next, " in opening, algorithm["id"]


def test_the_reference_is_that_of_the_dialogs(algorithms):
    assert PAGE.read_text(encoding="utf-8") == page(algorithms), "run `make reference`"


def labels_in_translation():
    from unittest import mock

    from opencity.opencity_plugin.translation import catalogue
    from qgis.core import QgsApplication

    labels = []
    with mock.patch.object(catalogue(), "gettext", "»{}".format):
        for listed in QgsApplication.processingRegistry().providerById("opencity").algorithms():
            algorithm = listed.create()
            labels += [algorithm.displayName(), algorithm.shortHelpString(), algorithm.group()]
            for parameter in algorithm.parameterDefinitions():
                labels += [parameter.description(), parameter.help()]
    return labels


def test_all_texts_of_the_dialogs_can_be_translated(qgis):
    assert [label for label in qgis.call(labels_in_translation) if not label.startswith("»")] == []


def reload_plugin():
    """As the plugin manager does for an update. Returns the modules that outlived the old plugin."""
    import sys

    from qgis import utils

    assert utils.unloadPlugin("opencity")
    ours = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "opencity"}
    left = [name for name, module in ours.items() if not hasattr(module, "__path__")]  # Packages are empty.
    assert utils.loadPlugin("opencity") and utils.startProcessingPlugin("opencity")
    return left


def test_an_update_needs_no_restart(qgis, algorithms):
    assert qgis.call(reload_plugin) == []
    assert qgis.call(describe_algorithms) == algorithms


def test_each_dialog_has_its_commands_options(qgis):
    dialogs = {it["id"].removeprefix("opencity:"): it for it in qgis.call(describe_algorithms)}
    for command, listed in COMMANDS.items():
        if command != "prepare":  # Set up does that.
            dialog = dialogs[{"coverage": "outline"}.get(command, command.replace("_", ""))]
            assert [it["name"] for it in dialog["parameters"]] == list(listed.parameters)
        unasked = {name for name, option in listed.options.items() if option.dialog_name is None}
        unasked -= {option.name for option in listed.parameters.values()}  # A dialog may ask in its own way.
        assert unasked <= {"layer", "layer_crs", "encoding", "extent_crs", "at_crs"}
