"""What every conversation with a server shares: the proxy, the trust store, and when to try again."""

import ipaddress
import re

import httpx2

from opencity.errors import OpenCityError
from opencity.io.addresses import retry_after

CONNECT_SECONDS = 10


def open_client(url: httpx2.URL, headers: dict[str, str], timeout: float) -> httpx2.Client:
    """Return a client that follows no redirect, with the system's proxy and certificates."""
    try:
        return httpx2.Client(
            headers=headers,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            follow_redirects=False,
            verify=httpx2.create_ssl_context(),
            trust_env=not on_this_computer(url),  # A proxy would carry local requests off the computer.
        )
    except (httpx2.InvalidURL, ValueError, OSError):
        # The setting is not quoted, since a proxy's address may hold a password.
        remedy = "Check HTTP_PROXY, HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE, or the proxy in QGIS's options."
        raise OpenCityError("The network settings", "a proxy or certificate is not valid", remedy) from None


def on_this_computer(url: httpx2.URL) -> bool:
    try:
        address = ipaddress.ip_address(url.host)
    except ValueError:
        return url.host == "localhost"
    return address.is_loopback or address.is_unspecified


def crosses_in_clear(url: httpx2.URL) -> bool:
    """Return whether others on the network could read what is sent to `url`."""
    return url.scheme == "http" and not on_this_computer(url)


def status_words(status: int) -> str:
    return f"it answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()


def seconds_to_wait(headers: httpx2.Headers) -> float | None:
    """Return how long the server asks to be left alone, if it says."""
    if re.fullmatch(r"\d+(\.\d+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    return retry_after(headers.get("retry-after", ""))


def excerpt(text: str, length: int = 200) -> str:
    """Return a server's words as one short line that cannot steer a terminal."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= length else f"{line[:length]}…"
