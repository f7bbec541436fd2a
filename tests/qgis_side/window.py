"""Runs inside the QGIS application, as its `--code`: answers the requests of `session.Window`.

The event loop goes on between requests, as it does for a user who thinks.
"""

import os
import sys
import traceback

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QSocketNotifier, QTimer
from qgis.PyQt.QtWidgets import QApplication, QLabel
from qgis.utils import iface

sys.path.append(os.environ["OPENCITY_TESTS"])

from qgis_side import host
from qgis_side.user import User


def act(name, *arguments):
    result = getattr(user, name)(*arguments)
    report = "".join(uncaught)
    uncaught.clear()
    assert not report, report
    return result


def refuse_dialogs():
    """A dialog that waits for an answer would hang the test, and the panel should cause none."""
    if dialog := QApplication.activeModalWidget():
        words = [label.text() for label in dialog.findChildren(QLabel)]
        uncaught.append(f"A dialog waits: {dialog.windowTitle()} {words}")
        dialog.close()


def serve_one():
    notifier.setEnabled(False)
    if line := sys.stdin.readline():
        host.answer(line, replies, act=act)
        notifier.setEnabled(True)
    else:
        QgsProject.instance().clear()
        iface.actionExit().trigger()


uncaught = []
sys.excepthook = lambda *error: uncaught.extend(traceback.format_exception(*error))
user = User()
user.resize(1280, 800)
replies = host.reply_pipe()
notifier = QSocketNotifier(0, QSocketNotifier.Type.Read)
notifier.activated.connect(serve_one)
watch = QTimer(timeout=refuse_dialogs)
watch.start(1000)
