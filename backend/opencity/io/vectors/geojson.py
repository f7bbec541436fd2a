"""GeoJSON, whose feature ids GDAL takes for row numbers: it sorts the rows by them, and drops them."""

import json
from dataclasses import replace
from typing import Any

import pyarrow as pa

from opencity.errors import OpenCityError
from opencity.io.names import VectorFile
from opencity.io.vectors.gdal import LayerInfo, choose_layer, read_dataset
from opencity.io.vectors.stored import Stored, decode, free_names

SEQUENCES = (".geojsonl", ".geojsons", ".ndjson")
"""These files hold one feature a line."""


def read_geojson(content: bytes, stem: str, suffix: str, file: VectorFile) -> Stored:
    """Read the features in the file's order. Their `id` members become the first field."""
    text = decode(content, file)
    if suffix in SEQUENCES:
        lines = filter(str.strip, text.replace("\x1e", "").split("\n"))
        text = '{"type": "FeatureCollection", "features": [' + ",\n".join(lines) + "]}"
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid JSON ({error})"
        raise OpenCityError(file, cause, "Repair that place, or export the layer again.") from error
    features = _features(document)
    for number, feature in enumerate(features, 1):
        if feature.get("type") != "Feature":
            raise OpenCityError(file, f'feature {number} lacks "type": "Feature"', "Correct its type.")
    has_geometry = [_has_coordinates(feature.get("geometry")) for feature in features]
    ids = [feature.get("id") for feature in features]
    if '"id"' in text:
        for row, feature in enumerate(features):
            feature["id"] = row
        text = json.dumps(document, ensure_ascii=False)
    content = text.encode(errors="replace")
    if features:
        layer = LayerInfo(0, str(document.get("name") or stem), len(features))
    else:
        layer = choose_layer(content, file)
        layer = layer if file.layer else replace(layer, name=stem)
    del text, document, features  # They take many times the memory of the file.
    stored = read_dataset(content, layer, replace(file, encoding=None), with_fields=True)
    _check_geometries(file, stored, has_geometry)
    return _with_ids(stored, ids) if any(one is not None for one in ids) else stored


def _features(document: Any) -> list[dict[str, Any]]:
    """Return the features of GeoJSON. Esri's JSON and TopoJSON have none by this name."""
    if not isinstance(document, dict):
        return []
    if document.get("type") == "Feature":
        return [document]
    listed = document.get("features") if document.get("type") == "FeatureCollection" else None
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def _has_coordinates(geometry: Any) -> bool:
    return bool(geometry.get("coordinates") if isinstance(geometry, dict) else geometry)


def _check_geometries(file: VectorFile, stored: Stored, stated: list[bool]) -> None:
    """GDAL reads a faulty geometry as a missing one."""
    found = stored.wkb.is_valid().to_pylist() if stored.wkb else []
    for number, (is_stated, is_found) in enumerate(zip(stated, found, strict=False), 1):
        if is_stated and not is_found:
            remedy = "Check its type, and that its coordinates are numbers with no quotes."
            raise OpenCityError(file, f"the geometry of feature {number} cannot be read", remedy)


def _with_ids(stored: Stored, ids: list[Any]) -> Stored:
    fields = stored.fields
    if "id" in fields.column_names and fields["id"].to_pylist() == ids:
        return replace(stored, feature_id="id")
    if all(one is None or (type(one) is int and abs(one) < 2**63) for one in ids):
        column = pa.array(ids, pa.int64())
    else:
        column = pa.array([None if one is None else str(one) for one in ids], pa.string())
    (name,) = free_names("id", [""], fields.column_names)
    fields = pa.table([column, *fields.columns], [name, *fields.column_names])
    return replace(stored, fields=fields, feature_id=name)
