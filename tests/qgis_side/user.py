"""Runs inside the QGIS application: what a user does with the panel, by real keys and clicks, and sees."""

import os
import time
from operator import attrgetter

from qgis import core, utils
from qgis.gui import QgsGui, QgsRubberBand
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QKeyEvent, QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QLabel, QToolBar, QTreeView

PATIENCE_SECONDS = 120
PLAIN = Qt.KeyboardModifier.NoModifier


class User:
    """A part of the panel is named by its path from there, such as `find.slider` or `buttons:yes/text`."""

    def __init__(self):
        self.iface = utils.iface
        self.canvas = self.iface.mapCanvas()
        self.project = core.QgsProject.instance()
        self.actions = 0
        """It counts the buttons that were pressed and the phrases that were typed."""

    @property
    def panel(self):
        return utils.plugins["opencity"].panel

    def resize(self, width, height):
        self.iface.mainWindow().findChild(QDockWidget, "Browser").hide()
        self.iface.mainWindow().resize(width, height)

    def part(self, path):
        path, _, label = path.partition(":")
        label, _, attribute = label.partition("/")
        found = attrgetter(path)(self.panel)
        found = found[label] if label else found
        return getattr(found, attribute) if attribute else found

    def until(self, condition):
        """Keep the window running until `condition` holds."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        loop = QEventLoop()
        timer = QTimer()
        timer.timeout.connect(lambda: (condition() or time.monotonic() > deadline) and loop.quit())
        timer.start(5)
        loop.exec()
        timer.stop()
        assert time.monotonic() <= deadline, f"still waiting, and the panel says {self.words()}"

    def is_busy(self):
        timers = [timer for timer in self.panel.findChildren(QTimer) if timer is not self.panel._recheck]
        return (
            self.panel.workspace.client.is_waiting()
            or any(timer.isActive() and timer.isSingleShot() for timer in timers)
            or bool(core.QgsApplication.taskManager().activeTasks())
            or any(page.keeping.run for page in self.panel.pages)
            or self.canvas.isDrawing()
        )

    def wait(self):
        """Wait until nothing more is to come, and return the panel's words."""
        calm = []
        self.until(lambda: calm.append(not self.is_busy()) or calm[-4:] == [True] * 4)
        return self.words()

    def wait_for(self, path):
        self.until(lambda: self.get(path))

    def new_project(self):
        self.close_project()
        self.actions = 0

    def close_project(self):
        self.project.setDirty(False)  # As after "Discard".
        self.iface.newProject()

    def actions_taken(self):
        return self.actions

    def set_variable(self, name, value):
        """Set a variable of the environment, and return what it was."""
        before = os.environ[name]
        os.environ[name] = value
        return before

    def reload_plugin(self):
        """Do as the plugin manager does for an update, and count what the old plugin left behind."""
        window = self.iface.mainWindow()
        assert utils.unloadPlugin("opencity")
        bands = [item for item in self.canvas.scene().items() if isinstance(item, QgsRubberBand)]
        left = {
            "layers": len(self.layers()),
            "marks": sum(band.numberOfVertices() for band in bands),
            "docks": len(window.findChildren(QDockWidget, "OpenCityPanel")),
            "menus": sum("OpenCity" in action.text() for action in self.iface.rasterMenu().actions()),
        }
        assert utils.loadPlugin("opencity") and utils.startPlugin("opencity")
        return left

    def add_raster(self, path, name="photo"):
        layer = self.iface.addRasterLayer(path, name, "gdal")
        self.project.setCrs(layer.crs())
        self.wait()
        self.iface.zoomToActiveLayer()
        return layer.id()

    def save_project(self, path):
        assert self.project.write(path)

    def open_project(self, path):
        self.close_project()
        assert self.iface.addProject(path)

    def set_crs(self, name):
        self.project.setCrs(core.QgsCoordinateReferenceSystem(name))

    def look_at(self, bounds):
        self.canvas.setExtent(core.QgsRectangle(*bounds))
        self.canvas.refresh()

    def extent(self):
        box = self.canvas.extent()
        return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()

    def toggle_panel(self):
        toolbar = self.iface.mainWindow().findChild(QToolBar, "mPluginToolBar")
        self._click(toolbar.widgetForAction(utils.plugins["opencity"].action))

    def open_panel(self, mode="find"):
        if not self.panel.isUserVisible():
            self.toggle_panel()
        self.panel.tabs.setCurrentWidget(self.part(mode))

    def choose(self, cloud):
        """As after "Open a cloud…", whose dialog is the system's."""
        self.panel.chooser.choose(cloud)

    def pick(self, entry):
        """Choose an entry in the list of clouds."""
        clouds = self.panel.chooser.list
        clouds.activated.emit(clouds.findText(entry))

    def push(self, path):
        self._click(self.part(path))

    def type(self, text, path="find.field", enter=True):
        field = self.part(path)
        field.setFocus()
        field.selectAll()
        self._write(field, text)
        if enter:
            QTest.keyClick(field, Qt.Key.Key_Return)
        self.actions += 1

    def press(self, *keys):
        """Press keys, named as in Qt, where the focus is."""
        for name in keys:
            QTest.keyClick(self.iface.mainWindow().focusWidget(), getattr(Qt.Key, f"Key_{name}"))

    def press_on(self, path, key):
        (self.canvas if path == "map" else self.part(path)).setFocus()
        self.press(key)

    def slide(self, percent):
        """Return what the panel says before the backend can have answered."""
        self.panel.find.slider.setValue(percent)
        return self.panel.find.result.text()

    def set_collapsed(self, path, is_collapsed):
        self.part(path).setCollapsed(is_collapsed)

    def click_map(self, x, y, button="LeftButton"):
        QTest.mouseClick(self.canvas.viewport(), getattr(Qt.MouseButton, button), PLAIN, self._pixel(x, y))

    def drag_map(self, start, end):
        left = Qt.MouseButton.LeftButton
        QTest.mousePress(self.canvas.viewport(), left, PLAIN, self._pixel(*start))
        last = self._pixel(*end)
        move = QMouseEvent(QEvent.Type.MouseMove, QPointF(last), Qt.MouseButton.NoButton, left, PLAIN)
        QApplication.sendEvent(self.canvas.viewport(), move)
        QTest.mouseRelease(self.canvas.viewport(), left, PLAIN, last)

    def locate(self, text):
        """Type into the locator bar, and take the first result."""
        self.iface.locatorSearch(text)
        field = self.iface.mainWindow().focusWidget()
        views = self.iface.mainWindow().findChildren(QTreeView)
        (results,) = [view for view in views if view.metaObject().className() == "QgsLocatorResultsView"]
        self.until(lambda: results.isVisible() and results.currentIndex().isValid())
        QTest.keyClick(field, Qt.Key.Key_Return)

    def words(self):
        """Return the texts of the panel's labels that are in sight."""
        return [it.text() for it in self.panel.findChildren(QLabel) if it.isVisible() and it.text().strip()]

    def get(self, path):
        """Return an attribute of a part, or what that method returns."""
        found = self.part(path)
        return found() if callable(found) else found

    def rich_labels(self):
        """Return the texts of the panel's labels that would be read as HTML."""
        labels = self.panel.findChildren(QLabel)
        return [it.text() for it in labels if "<" in it.text() and it.textFormat() != Qt.TextFormat.PlainText]

    def menu_texts(self, path):
        self.part(path).aboutToShow.emit()
        return [action.text() for action in self.part(path).actions()]

    def examples(self, subject):
        return self.panel.workspace.memory.examples_of(subject).items

    def review_details(self):
        return [item.details for item in self.panel.find.review.card.items]

    def marks(self, page="find"):
        """Return the places of the examples that are drawn, in the map's CRS."""
        shapes = [mark.asGeometry() for mark in self.part(page).teaching.marks]
        return [[point.x(), point.y()] for shape in shapes for point in shape.vertices()]

    def layers(self):
        """Return the names in the Layers panel but the photo's, and whether each is sound and switched on."""
        nodes = self.project.layerTreeRoot().findLayers()
        assert len(nodes) == self.project.count()
        nodes = [node for node in nodes if node.name() != "photo"]
        return {it.name(): bool(it.layer() and it.layer().isValid() and it.isVisible()) for it in nodes}

    def remove_layer(self, name):
        self.project.removeMapLayers([layer.id() for layer in self.project.mapLayersByName(name)])

    def draw_live_layer(self, path):
        """Save the live layer alone, as the map draws it, and return the bounds of that image."""
        settings = core.QgsMapSettings(self.canvas.mapSettings())
        settings.setLayers([self.panel.workspace.live.layer])
        settings.setBackgroundColor(Qt.GlobalColor.transparent)
        job = core.QgsMapRendererSequentialJob(settings)
        job.start()
        job.waitForFinished()
        assert job.renderedImage().save(path)
        return self.extent()

    def history(self):
        """Return the entries of Processing's history, the newest last."""
        entries = QgsGui.historyProviderRegistry().queryEntries(providerId="processing")
        return [entry.entry for entry in entries]

    def backend_id(self):
        link = self.panel.workspace.client.link
        return link and link.process and link.process.pid

    def _click(self, button):
        assert button.isVisible() and button.isEnabled(), f"{button.text()} cannot be pressed: {self.words()}"
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)
        self.actions += 1

    def _write(self, field, text):
        for letter in text:  # QTest types only ASCII.
            QApplication.sendEvent(field, QKeyEvent(QEvent.Type.KeyPress, 0, PLAIN, letter))

    def _pixel(self, x, y):
        point = self.canvas.getCoordinateTransform().transform(x, y)
        return QPoint(round(point.x()), round(point.y()))
