"""A chat endpoint on loopback, whose replies a test decides."""

import base64
import io
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

KEY = "sk-test-3f9a7c1e5b"  # pragma: allowlist secret


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: float = 0
    """Seconds between the body's bytes."""


def says(text, finish="stop", **options):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return Reply({"object": "chat.completion", "choices": [choice]}, **options)


def fails(status, message="No.", code=None, **options):
    return Reply({"error": {"message": message, "code": code}}, status, **options)


@dataclass
class Request:
    number: int
    time: float
    path: str
    headers: object
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][0]["content"][0]["text"]

    @property
    def picture(self):
        return self.body["messages"][0]["content"][1]["image_url"]["url"]

    @property
    def rgb(self):
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(self.picture.partition("base64,")[2]))))


class Server(ThreadingHTTPServer):
    """`answer` takes a `Request` and returns a `Reply`, or None to drop the connection."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda request: says(str(request.number % 11))
        self.requests, self.open, self.most_open, self.lock = [], 0, 0, threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}"),
        )
        with server.lock:
            request = Request(len(server.requests), time.monotonic(), self.path, self.headers, body)
            server.requests.append(request)
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        reply = server.answer(request)
        time.sleep(reply.delay if reply else 0)
        with server.lock:
            server.open -= 1
        if reply:
            with suppress(ConnectionError):
                self._send(reply)

    do_GET = do_POST

    def _send(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in map(int.to_bytes, body) if reply.drip else [body]:
            self.wfile.write(piece)
            time.sleep(reply.drip)

    def log_message(self, *arguments):
        pass
