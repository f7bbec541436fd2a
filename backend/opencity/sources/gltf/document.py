"""A glTF file's JSON and the bytes behind it."""

import base64
import struct
from typing import Any
from urllib.parse import unquote_to_bytes

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import References, uri_path
from opencity.sources.limits import DamageError
from opencity.sources.spellings import as_bytes
from opencity.sources.typed_json import Json, parse_json


class Document:
    """Version 1.0 keeps its objects by name and 2.0 by number, so `get` serves both."""

    def __init__(self, content: memoryview, links: References) -> None:
        self.links = links
        self.json, self._body = self._unpack(content)
        self._buffers: dict[object, memoryview] = {}
        self._views: dict[object, memoryview] = {}

    def get(self, kind: str, reference: Json) -> Json:
        return self.json[kind].required().at(reference.key())

    def view(self, reference: Json) -> memoryview:
        """Return the bytes of a buffer view, decompressed."""
        key = reference.key()
        if key not in self._views:
            view = self.get("bufferViews", reference)
            packed = view.extension("EXT_meshopt_compression") or view.extension("KHR_meshopt_compression")
            self._views[key] = self._meshopt(packed) if packed else self._slice(view)
        return self._views[key]

    def _unpack(self, content: memoryview) -> tuple[Json, memoryview]:
        if content[:4] != b"glTF":
            return parse_json(content, self.links.file), content[:0]
        version, length, json_length = unpack("<3I", content, 4)
        if version not in (1, 2):
            raise DamageError(f"it claims to be glTF {version}")
        content = span(content, 0, length)
        document = parse_json(span(content, 20, json_length), self.links.file)
        return document, content[20 + json_length + (8 if version == 2 else 0) :]

    def _slice(self, view: Json) -> memoryview:
        buffer = self._buffer(view["buffer"])
        start = view["byteOffset"].integer(0)
        return span(buffer, start, view["byteLength"].integer(max(len(buffer) - start, 0)))

    def _buffer(self, reference: Json) -> memoryview:
        key = reference.key()
        if key in ("binary_glTF", "KHR_binary_glTF"):
            return self._body
        if key not in self._buffers:
            uri = self.get("buffers", reference)["uri"]
            self._buffers[key] = self._outside(uri.text()) if uri else self._body
        return self._buffers[key]

    def _outside(self, uri: str) -> memoryview:
        if uri.startswith("data:"):
            return memoryview(inline(uri))
        if file := self.links.find_uri(uri):
            return file.read()
        raise OpenCityError(
            self.links.file,
            f"keeps its geometry in {uri_path(uri)[:200]!r}, which is missing",
            "Restore that file.",
        )

    def _meshopt(self, packed: Json) -> memoryview:
        import meshopt

        content = bytes(self._slice(packed))
        count = packed["count"].integer()
        stride = packed["byteStride"].integer()
        limits.UNPACKED_BYTES.check(count * stride, self.links.file)
        if not 0 < count * stride <= 1000 * len(content):
            raise DamageError("a meshopt stream states a false length")
        method = packed["mode"].text(), packed["filter"].text("NONE")
        with limits.decoding("its meshopt geometry", RuntimeError, ValueError):
            rows = meshopt.decode_gltf_buffer(content, count, stride, *method)
        return memoryview(rows.tobytes())


def unpack(layout: str, content: memoryview, start: int) -> tuple[Any, ...]:
    return struct.unpack(layout, span(content, start, struct.calcsize(layout)))


def span(content: memoryview, start: int, length: int) -> memoryview:
    """Return a slice that must lie wholly inside `content`."""
    if start < 0 or length < 0 or start + length > len(content):
        raise DamageError("it is cut off, or states a false length")
    return content[start : start + length]


def inline(uri: str) -> bytes:
    """Return the content of a data URI."""
    header, _, payload = uri.partition(",")
    raw = as_bytes(payload)
    with limits.decoding("a data URI", ValueError):
        return base64.b64decode(raw) if header.endswith("base64") else unquote_to_bytes(raw)
