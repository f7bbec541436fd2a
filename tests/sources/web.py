"""A folder served on loopback, with ranges, versions, a token and any fault that a test asks for."""

import gzip
import re
import threading
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "t0ken-4b1d9e77c2"  # pragma: allowlist secret


@dataclass
class Request:
    path: str
    query: str
    headers: object
    status: int = 0
    bytes: int = 0


class Server(ThreadingHTTPServer):
    """`routes` maps a path to status, headers and body, in place of the file.

    `fault` takes a `Request`, and returns None, such a reply, or "drop" to close the connection halfway. With
    a `token`, a request needs it in its query or as its Authorization.
    """

    request_queue_size = 64

    def __init__(self, folder, token=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.token = token
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.fault = lambda request: None
        self.has_ranges = True
        self.packs = False
        self.version = "ETag"
        self.requests = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def counts(self, suffix=""):
        """Return how often each path with this ending was asked for."""
        return Counter(request.path for request in self.requests if request.path.endswith(suffix))

    @property
    def bytes_sent(self):
        return sum(request.bytes for request in self.requests)

    def reply(self, request):
        given = [*parse_qs(request.query).get("token", ()), request.headers["Authorization"]]
        if self.token and not {self.token, f"Bearer {self.token}"} & set(given):
            return 401, {}, b"Who are you?"
        if request.path in self.routes:
            return self.routes[request.path]
        file = self.folder / request.path.lstrip("/")
        if not file.is_file():
            return 404, {}, b"<html>No such file</html>"
        return self._file(file, request.headers)

    def _file(self, file, asked):
        status = file.stat()
        versions = {
            "ETag": f'"{zlib.crc32(f"{status.st_mtime_ns} {status.st_size}".encode())}"',
            "Last-Modified": formatdate(status.st_mtime, usegmt=True),
        }
        headers = {self.version: versions[self.version]} if self.version else {}
        if {asked["If-None-Match"], asked["If-Modified-Since"]} & set(headers.values()):
            return 304, headers, b""
        if self.has_ranges and (span := re.fullmatch(r"bytes=(\d+)-(\d+)", asked["Range"] or "")):
            first, last = int(span[1]), min(int(span[2]), status.st_size - 1)
            with file.open("rb") as stream:
                stream.seek(first)
                body = stream.read(last - first + 1)
            return 206, headers | {"Content-Range": f"bytes {first}-{last}/{status.st_size}"}, body
        if self.packs and "gzip" in asked["Accept-Encoding"]:
            return 200, headers | {"Content-Encoding": "gzip"}, gzip.compress(file.read_bytes(), 1)
        return 200, headers, file.read_bytes()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        request = Request(unquote(url.path), url.query, self.headers)
        with self.server.lock:
            self.server.requests.append(request)
            fault = self.server.fault(request)
        request.status, headers, body = fault if isinstance(fault, tuple) else self.server.reply(request)
        request.bytes = len(body)
        self.close_connection = fault == "drop"
        with suppress(ConnectionError):
            self.send_response(request.status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    def log_message(self, *arguments):
        pass
