"""QGIS's proxy, as the environment variables that pip, uv and the model hub's client read."""

from __future__ import annotations

import os
from urllib.parse import quote

from qgis.core import QgsApplication, QgsAuthMethodConfig, QgsSettings
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyFactory, QNetworkProxyQuery

MODEL_HUB = "https://huggingface.co"
THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")


def proxy_variables() -> dict[str, str]:
    """Return the variables, which are empty where QGIS uses no proxy.

    The values may hold a password: never log them.
    """
    settings = QgsSettings()
    settings.beginGroup("proxy")
    if not settings.value("proxyEnabled", False, type=bool) or not (address := _address(settings)):
        return {}
    excluded = [QUrl.fromUserInput(url).host() for url in settings.value("noProxyUrls", [], type=list) if url]
    direct = ",".join(filter(None, [*THIS_COMPUTER, *excluded, os.environ.get("NO_PROXY")]))
    variables = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": direct}
    if os.name != "nt":  # Where names differ by case, the lower-case ones win.
        variables.update({name.lower(): value for name, value in variables.items()})
    return variables


def _address(settings: QgsSettings) -> str | None:
    kind = settings.value("proxyType", "DefaultProxy", type=str)
    host = settings.value("proxyHost", "", type=str)
    port = settings.value("proxyPort", "", type=str)
    socks = kind == "Socks5Proxy"
    if kind == "DefaultProxy":  # The system's, which may come from a configuration script.
        system = QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(MODEL_HUB)))[0]
        host = system.hostName()
        port = system.port()
        socks = system.type() == QNetworkProxy.ProxyType.Socks5Proxy
    if not host:
        return None
    user, password = _credentials(settings)
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    return f"{'socks5h' if socks else 'http'}://{login}{host}{f':{port}' if port else ''}"


def _credentials(settings: QgsSettings) -> tuple[str, str]:
    if stored := settings.value("authcfg", "", type=str):
        config = QgsAuthMethodConfig()
        QgsApplication.authManager().loadAuthenticationConfig(stored, config, True)
        return config.config("username"), config.config("password")
    return settings.value("proxyUser", "", type=str), settings.value("proxyPassword", "", type=str)
