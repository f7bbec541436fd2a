"""The plugin's settings. The first two show under Options, Processing; the others prefill dialogs."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QStandardPaths

from .translation import tr

PYTHON = "OPENCITY_PYTHON"
FOLDER = "OPENCITY_FOLDER"
LAST_SOURCE = "OPENCITY_LAST_SOURCE"
LAST_CLOUD = "OPENCITY_LAST_CLOUD"
RECENT_CLOUDS = "OPENCITY_RECENT_CLOUDS"
MOST_RECENT_CLOUDS = 8


def read(name: str) -> str:
    """An environment variable of the same name overrides a setting."""
    return os.environ.get(name) or QgsSettings().value(_key(name), "", type=str)


def write(name: str, value: object) -> None:
    from processing.core.ProcessingConfig import ProcessingConfig

    QgsSettings().setValue(_key(name), str(value))
    if name in ProcessingConfig.settings:  # Or the Options dialog would save the old value again.
        ProcessingConfig.settings[name].read()
    if name == LAST_CLOUD and value:
        clouds = dict.fromkeys([str(Path(str(value)).absolute()), *recent_clouds()])
        write(RECENT_CLOUDS, "\n".join(list(clouds)[:MOST_RECENT_CLOUDS]))


def recent_clouds() -> list[str]:
    """Return the clouds that were last built or asked, the newest first."""
    return read(RECENT_CLOUDS).splitlines()


def register() -> None:
    from processing.core.ProcessingConfig import ProcessingConfig, Setting

    for name, label, kind in (
        (PYTHON, tr("Python with the backend's packages (empty: the one from Set up)"), Setting.FILE),
        (FOLDER, tr("Folder that Set up installed into"), Setting.FOLDER),
    ):
        setting = Setting("OpenCity", name, label, "", valuetype=kind)
        setting.read()
        ProcessingConfig.addSetting(setting)


def unregister() -> None:
    from processing.core.ProcessingConfig import ProcessingConfig

    for name in (PYTHON, FOLDER):
        ProcessingConfig.settings.pop(name, None)


def install_folder() -> Path:
    """Return a folder outside the plugin, which an update wipes, and outside the profile, which roams on
    Windows.
    """
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(read(FOLDER) or Path(data, "opencity" if sys.platform == "linux" else "OpenCity"))


def documents_folder() -> Path:
    """Return where dialogs offer to keep clouds: QGIS would remove a temporary one, and hours of work with
    it.
    """
    return Path(
        QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation), "OpenCity"
    )


def _key(name: str) -> str:
    return f"Processing/Configuration/{name}"
