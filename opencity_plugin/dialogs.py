"""Opening an algorithm's own dialog."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtWidgets import QWidget


def open_dialog(name: str, parameters: dict[str, Any] | None = None) -> QWidget:
    """Show an algorithm's dialog with these values. The caller keeps it alive.

    From QGIS 4.2 on it is a widget inside a window or a dock, which `show` would not bring up.
    """
    from processing import createAlgorithmDialog

    dialog = createAlgorithmDialog(f"opencity:{name}", parameters or {})
    getattr(dialog, "showWidget", dialog.show)()
    return dialog
