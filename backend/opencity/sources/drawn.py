"""The pictures that QGIS drew of a raster layer, which are kept beside a cloud as a folder of GeoTIFFs.

A later build adds the pictures of another area, and must still find the same source. So such a folder is
known by the name in its record, and not by its bytes. The plugin reads every picture that a view can show
before that view is encoded, and never changes one, so no stored view goes stale.
"""

import json
from dataclasses import replace

from opencity.sources import limits
from opencity.sources.delivery import Delivery
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest
from opencity.sources.gaps import check_complete
from opencity.sources.model import Source, SourceOptions

RECORD = "opencity-pictures.json"
"""The plugin's `imagery/pictures.py` writes it."""


def as_drawn(source: Source, delivery: Delivery, options: SourceOptions) -> Source:
    """Return `source` under its record's name if it is such a folder, and else as it is."""
    record = Entry(delivery.subject.path / RECORD)
    if not record.is_file():
        return source
    identity, listed = _read_record(record)
    missing = sorted(listed - {file.path.name for file in delivery.files})
    check_complete(delivery.subject, missing, options.skip_missing)
    pictures = set(delivery.files)
    heights = tuple(file for file in source.content if file not in pictures)
    return replace(
        source,
        fingerprint=digest([identity, options.origin]),
        content=heights,
        grows=True,
        missing=(*source.missing, *missing),
    )


def _read_record(record: Entry) -> tuple[str, set[str]]:
    with limits.reading(record), limits.decoding("its JSON", ValueError, KeyError, TypeError, RecursionError):
        limits.JSON_BYTES.check(record.size, record)
        content = json.loads(bytes(record.read()))
        return str(content["identity"]), set(map(str, content["pictures"]))
