"""What the tests of exploring share."""

import base64
import io
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from PIL import Image

from opencity.reporting import Reporter

QUIET = {"reporter": Reporter()}
FEET = "+proj=utm +zone=32 +datum=WGS84 +units=ft"
FOOT = 0.3048


class Warnings(Reporter):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)


class Sheet(HTMLParser):
    """An HTML page as a reader meets it: the texts of each kind of element, and the images."""

    def __init__(self, path):
        super().__init__()
        self.texts, self.pictures, self._open = {}, [], None
        self.feed(Path(path).read_text(encoding="utf-8"))
        cells, header = self.texts["td"], self.texts["th"]
        self.rows = [
            dict(zip(header, row, strict=True)) for row in np.reshape(cells, (-1, len(header))).tolist()
        ]

    def handle_starttag(self, tag, attributes):
        self._open = self.texts.setdefault(tag, [])
        self._open.append("")
        if tag == "img":
            data = base64.b64decode(dict(attributes)["src"].removeprefix("data:image/jpeg;base64,"))
            self.pictures.append(np.asarray(Image.open(io.BytesIO(data))))

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if self._open:
            self._open[-1] += data
