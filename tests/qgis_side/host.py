"""Runs inside QGIS's own Python: loads the plugin, then answers the JSON requests of `session.py`."""

import json
import os
import sys
import traceback
from pathlib import Path

from qgis import core, utils
from qgis.PyQt.QtCore import QEventLoop, QTimer


class Log(core.QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.errors, self.warnings, self.statuses, self.steps = [], [], [], []
        self.progressChanged.connect(self.steps.append)

    def reportError(self, text, fatalError=False):
        self.errors.append(text)

    def pushWarning(self, text):
        self.warnings.append(text)

    def setProgressText(self, text):
        self.statuses.append(text)


def plain(value):
    if isinstance(value, core.QgsMapLayer):
        return value.id()
    return None if core.QgsVariantUtils.isNull(value) else str(value)


def describe(layer):
    legend = core.QgsLayerTreeModel(root := core.QgsLayerTree())
    nodes = legend.layerLegendNodes(root.addLayer(layer))
    facts = {
        "id": layer.id(),
        "name": layer.name(),
        "source": layer.source(),
        "crs": layer.crs().authid(),
        "renderer": layer.renderer() and layer.renderer().type(),
        "legend": [node.data(0) for node in nodes],
    }
    if isinstance(layer, core.QgsVectorLayer):
        facts["rows"] = [feature.attributeMap() for feature in layer.getFeatures()]
        facts["fields"] = layer.fields().names()
    return facts


def run(name, parameters, cancel_when=None, describe=describe):
    """As the toolbox does: check the values, run in a background task, load the results."""
    from opencity.opencity_plugin.dialogs import load_results

    project, log = core.QgsProject.instance(), Log()
    algorithm = core.QgsApplication.processingRegistry().createAlgorithmById(name)
    assert algorithm, f"there is no algorithm {name}"
    context = core.QgsProcessingContext()
    context.setProject(project)
    for output in algorithm.destinationParameterDefinitions():
        if output.name() not in parameters and output.createByDefault():
            parameters[output.name()] = "TEMPORARY_OUTPUT"
        if parameters.get(output.name()) and output.type() not in ("fileDestination", "folderDestination"):
            parameters[output.name()] = core.QgsProcessingOutputLayerDefinition(
                parameters[output.name()], project
            )
    before, results = set(project.mapLayers()), {}
    ok, message = algorithm.checkParameterValues(parameters, context)
    if not ok:
        log.errors.append(message)
    elif algorithm.flags() & core.Qgis.ProcessingAlgorithmFlag.NoThreading:
        results, ok = algorithm.run(parameters, context, log)
    else:
        ok, results = in_task(algorithm, parameters, context, log, cancel_when)
    if ok:
        load_results(algorithm, context, log, parameters)
    return {
        "outputs": results,
        "error": "" if ok else "\n".join(log.errors) or "failed",
        "warnings": log.warnings,
        "statuses": log.statuses,
        "progress": log.steps,
        "log": log.textLog(),
        "layers": [describe(layer) for key, layer in project.mapLayers().items() if key not in before],
    }


def in_task(algorithm, parameters, context, log, cancel_when):
    task, loop, outcome = (
        core.QgsProcessingAlgRunnerTask(algorithm, parameters, context, log),
        QEventLoop(),
        [],
    )
    if task.algorithmCanceled() or task.isCanceled():
        return False, {}
    task.executed.connect(lambda *values: (outcome.extend(values), loop.quit()))
    timer = QTimer()
    timer.timeout.connect(lambda: cancel_when and cancel_when in "".join(log.statuses) and log.cancel())
    timer.start(50)
    core.QgsApplication.taskManager().addTask(task)
    loop.exec()
    return outcome


def call(source, name, arguments):
    scope = {"run": run, "describe": describe}
    exec(source, scope)
    return scope[name](*arguments)


def reply_pipe():
    """Not standard output, to which QGIS's libraries write too."""
    return os.fdopen(int(os.environ["OPENCITY_REPLIES"]), "w")


def answer(line, replies, **verbs):
    request = json.loads(line)
    try:
        reply = {"value": {"run": run, "call": call, **verbs}[request["verb"]](*request["arguments"])}
    except Exception:
        reply = {"traceback": traceback.format_exc()}
    print(json.dumps(reply, default=plain), file=replies, flush=True)


def serve():
    replies = reply_pipe()
    application = core.QgsApplication([], True, os.environ["QGIS_CUSTOM_CONFIG_PATH"])
    application.initQgis()
    plugins = [Path(application.pkgDataPath(), "python", "plugins"), Path(sys.argv[1])]
    sys.path[:1] = utils.plugin_paths = [str(folder) for folder in plugins]
    from processing.core.Processing import Processing

    Processing.initialize()
    utils.updateAvailablePlugins()
    assert utils.loadPlugin("opencity") and utils.startProcessingPlugin("opencity")
    sys.stdout = None  # As in QGIS on Windows.
    for line in sys.stdin:
        answer(line, replies)
    os._exit(0)


if __name__ == "__main__":
    serve()
