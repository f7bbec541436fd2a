"""The URL and the login behind a QGIS layer. A login goes to the backend in its environment alone."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from qgis.core import (
    QgsApplication,
    QgsBlockingNetworkRequest,
    QgsDataSourceUri,
    QgsFeedback,
    QgsHttpHeaders,
    QgsMapLayer,
    QgsProviderRegistry,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from .child import check_cancel
from .shared.errors import OpenCityError
from .shared.io.addresses import LOGIN_VARIABLE, Address, is_url, origin_of, refuse_google
from .translation import tr

MESH_PROVIDERS = ("cesiumtiles", "esrii3s")
ION_ENDPOINT = "https://api.cesium.com/v1/assets/{}/endpoint"
_HEADER = "http-header:"
_WITH_CERTIFICATE = ("PKI-Paths", "PKI-PKCS#12", "Identity-Cert")
_SIGNS_EACH_REQUEST = ("AWSS3", "MapTilerHmacSha256")
_URL_IN_TEXT = re.compile(r"https?://[^\s<>\"']+", re.IGNORECASE)


def source_parts(layer: QgsMapLayer) -> dict[str, Any]:
    """Return the layer's source by the names of its parts, such as `url`, `path` and `authcfg`."""
    source = layer.source()
    if layer.providerType() not in MESH_PROVIDERS:
        parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), source)
        return {name: value for name, value in parts.items() if value} or {"source": source}
    if os.path.lexists(source):
        return {"path": source}
    if source.startswith("ion://"):
        return {name: values[0] for name, values in parse_qs(urlsplit(source).query).items()}
    uri = QgsDataSourceUri()
    uri.setEncodedUri(source)
    headers = {_HEADER + name: value for name, value in uri.httpHeaders().headers().items()}
    login = {"authcfg": uri.authConfigId(), "username": uri.username(), "password": uri.password()}
    return {"url": uri.param("url") or source, **login, **headers}


def layer_title(layer: QgsMapLayer) -> str:
    """Return the layer's name, unless QGIS made that from a source, which may hold a key."""
    name = layer.name()
    if name and not re.search(r"://|\w=", name):
        return name
    parts = source_parts(layer)
    return QUrl(str(parts.get("url") or parts.get("path") or "")).host() or tr("The layer")


def check_not_google(layer: QgsMapLayer) -> None:
    """A small file may describe a service, as GDAL's XML does, so the URLs in it count too."""
    parts = source_parts(layer)
    text = " ".join(str(parts.get(name, "")) for name in ("url", "path", "source"))
    if os.path.isfile(parts.get("path", "")):  # noqa: PTH113
        with open(parts["path"], "rb") as file:  # noqa: PTH123
            head = file.read(1 << 16).decode("latin-1")
        text += f" {head}" if head.lstrip().startswith("<") else ""
    for url in _URL_IN_TEXT.findall(text):
        refuse_google(re.sub(r"[{}\[\]]", "", url))


def is_passed_on(layer: QgsMapLayer) -> bool:
    """Return whether the backend can use the layer's login: it has no certificates, and signs nothing."""
    stored = source_parts(layer).get("authcfg")
    method = QgsApplication.authManager().configAuthMethodKey(stored) if stored else ""
    return method not in (*_WITH_CERTIFICATE, *_SIGNS_EACH_REQUEST)


def login_request(layer: QgsMapLayer, url: str | None = None) -> QNetworkRequest:
    """Return a request for the layer's URL, or for `url`, with the headers and login that QGIS sends."""
    parts = source_parts(layer)
    target = QUrl(url or parts.get("url") or parts.get("path") or "")
    if parts.get("username"):
        target.setUserName(parts["username"], QUrl.ParsingMode.DecodedMode)
        target.setPassword(parts.get("password") or "", QUrl.ParsingMode.DecodedMode)
    request = QNetworkRequest(target)
    headers = {name.removeprefix(_HEADER): value for name, value in parts.items() if name.startswith(_HEADER)}
    QgsHttpHeaders(headers).updateNetworkRequest(request)
    if not parts.get("authcfg"):
        return request
    is_done, request = QgsApplication.authManager().updateNetworkRequest(request, parts["authcfg"])
    if not is_done:
        raise OpenCityError(
            layer_title(layer),
            tr("its login cannot be read from QGIS's store"),
            tr("Enter the master password when QGIS asks, or choose the connection's login anew."),
        )
    return request


def layer_address(layer: QgsMapLayer, url: str | None = None) -> Address:
    """Return the layer's URL, or `url`, with the layer's login."""
    if not is_passed_on(layer):
        raise OpenCityError(
            layer_title(layer),
            tr("its login is a certificate or a signature, which only QGIS itself can use"),
            tr("Use a password or a token, or a copy of the data on disk."),
        )
    request = login_request(layer, url)
    address = Address.of(bytes(request.url().toEncoded()).decode())
    for name in request.rawHeaderList():
        address.headers[bytes(name).decode()] = bytes(request.rawHeader(name)).decode("latin-1")
    return address


def scene_source(layer: QgsMapLayer, feedback: QgsFeedback) -> str:
    """Return the path or the address of a scene layer's mesh."""
    if layer.providerType() not in MESH_PROVIDERS:
        raise OpenCityError(
            layer_title(layer),
            tr("this is no scene layer with a textured mesh"),
            tr("Choose a layer of 3D Tiles or I3S. A raster layer goes into “Or an orthophoto”."),
        )
    parts = source_parts(layer)
    if "assetId" in parts:
        return _ion_address(layer, parts, feedback)
    if is_url(parts.get("url")):
        return layer_address(layer)
    return parts.get("path") or QUrl.fromUserInput(parts["url"]).toLocalFile()


def _ion_address(layer: QgsMapLayer, parts: dict[str, Any], feedback: QgsFeedback) -> Address:
    """Cesium ion trades the user's token for the tileset's URL, and a token of its own that lasts an hour."""
    request = login_request(layer, Address.of(ION_ENDPOINT.format(parts["assetId"])))
    if parts.get("accessToken"):
        request.setRawHeader(b"Authorization", f"Bearer {parts['accessToken']}".encode())
    asking = QgsBlockingNetworkRequest()
    asking.get(request, True, feedback)
    check_cancel(feedback)
    try:
        answer = json.loads(bytes(asking.reply().content()))
        address = Address.of(answer.get("url") or answer["options"]["url"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        remedy = tr("Check the asset's number and the token in the layer's connection.")
        raise OpenCityError(layer_title(layer), tr("Cesium ion does not hand it out"), remedy) from error
    if answer.get("accessToken"):
        address.headers["Authorization"] = f"Bearer {answer['accessToken']}"
    return address


def login_variables(values: Iterable[object]) -> dict[str, str]:
    """Return the environment that gives the backend the secrets of the addresses among `values`."""
    logins: dict[str | None, dict[str, Any]] = {}
    for address in values:
        if isinstance(address, Address):
            login = {"query": address.query, "headers": address.headers}
            if logins.setdefault(origin_of(address), login) != login:
                cause = tr("two inputs on this server have different logins or queries")
                raise OpenCityError(address.origin, cause, tr("Use one login, or save one input on disk."))
    return {LOGIN_VARIABLE: json.dumps(logins)} if logins else {}
