"""Telling CityGML and CityJSON by their content, since their suffixes are those of any XML and JSON."""

import re

from opencity.sources.files import Entry, head_and_tail

_XML = ".gml", ".citygml", ".xml"
_JSON = ".json", ".cityjson", ".jsonl"


def city_format(file: Entry) -> str | None:
    """Return "CityGML", "CityJSON" or None."""
    suffix = file.path.with_suffix("").suffix.lower() if file.suffix == ".gz" else file.suffix
    if suffix not in _XML + _JSON or not file.size:
        return None
    content = head_and_tail(file, unzip=True).replace(b"\0", b"")  # UTF-16 too is told so.
    if suffix in _JSON:
        return "CityJSON" if re.search(rb'"type"\s*:\s*"CityJSON|"CityObjects"\s*:', content) else None
    # Code lists and metadata name CityGML's namespaces too, but have another root.
    is_model = re.search(rb"<(\w+:)?(CityModel|FeatureCollection)[\s>]", content)
    return "CityGML" if is_model and re.search(rb"opengis\.net/citygml|citygml\.org", content) else None
