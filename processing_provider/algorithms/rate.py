"""A chat model's ratings to a raster."""

from html import escape
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsProcessingException,
)

from ...opencity_plugin.shared.options import packaged
from ...opencity_plugin.translation import tr
from ..arguments import known_fields, label_arguments
from ..base import Algorithm
from ..job import Job

KEY_NAMES = ("password", "authorization", "api-key", "x-api-key")
"""It says where the methods Basic and API Header keep a key."""


class Rate(Algorithm):
    step = "paper"
    command = "rate"

    def displayName(self) -> str:
        return tr("Have a chat model rate the views")

    def shortHelpString(self) -> str:
        caveats = (preset for name, preset in _presets().items() if "caveat" in preset)
        return tr(
            "Use it to map a quality of districts from a chat model's ratings, as the OpenCity3D paper "
            "does. Next, run “Check scores against the truth” on the result.\n"
            "It shows each view of a cloud to the model and asks for a rating from 0 to 10. A view is "
            "about 100 m wide, so this suits districts and not single buildings.\n"
            "<b>Images of your city go to the server that you name</b>, which may charge for each. To "
            "learn their number without sending any, set “Most images to send” to 0.\n"
            "Answers are kept, so a second run pays for nothing twice. A refusal or an unreadable answer "
            "counts as no data."
        ) + "".join(f"\n<b>{escape(it['title'])}</b>: {escape(it['caveat'])}" for it in caveats)

    def execute(self, job: Job) -> dict[str, Any]:
        result = job.run(
            _stored_key(job.value("AUTHENTICATION")),
            **label_arguments(job),
            truth=job.hand_over("INPUT", known_fields(job)).path if job.value("INPUT") else None,
        )
        job.feedback.pushInfo(
            tr("{rated} of {views} views are rated. The answers are in {answers}").format(**result)
        )
        return {"OUTPUT": job.show(job.value("OUTPUT"), result["title"])}


def _presets() -> dict[str, Any]:
    return {name: packaged("presets")[name] for name in packaged("rate")["presets"]}


def _stored_key(stored: Any) -> dict[str, str]:
    """Return the variable that carries the key to the backend. No error quotes `stored`: it may be a key."""
    if not stored:
        return {}
    manager = QgsApplication.authManager()
    config = QgsAuthMethodConfig()
    if stored in manager.configIds():
        manager.loadAuthenticationConfig(stored, config, True)
    entries = {name.lower(): value for name, value in config.configMap().items()}
    for name in KEY_NAMES:
        if entries.get(name):
            return {packaged("rate")["key_variable"]: entries[name]}
    raise QgsProcessingException(
        tr(
            "API key: no key could be read from QGIS's authentication store. Unlock the store, and "
            "choose an entry of the kind Basic authentication that has the key as its password."
        )
    )
