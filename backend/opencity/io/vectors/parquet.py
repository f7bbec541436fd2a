"""GeoParquet 1.0, through Arrow, since pyogrio's GDAL has no driver for it."""

import io
import json

import pyarrow as pa
import pyproj
import shapely

from opencity.errors import OpenCityError
from opencity.io.drafts import draft_tags
from opencity.io.names import VectorFile
from opencity.io.vectors.shapes import with_heights
from opencity.io.vectors.stored import Stored, free_names, plain_values, without_dictionaries

PARQUET = (".parquet", ".geoparquet")
_DEFAULT_CRS = "OGC:CRS84"


def parquet_bytes(stored: Stored) -> bytes:
    """Return the content of a file that holds the layer."""
    import pyarrow.parquet

    (name,) = free_names("geometry", [""], stored.fields.column_names)
    crs = pyproj.CRS(stored.crs).to_json_dict() if stored.crs else None
    shapes = with_heights(stored.wkb)
    kinds = {f"{it.geom_type}{' Z' * it.has_z}" for it in shapes if it is not None}
    column = {"encoding": "WKB", "geometry_types": sorted(kinds), "crs": crs}
    geo = {"version": "1.0.0", "primary_column": name, "columns": {name: column}}
    wkb = pa.array(shapely.to_wkb(shapes, output_dimension=3, flavor="iso"), pa.binary())
    columns = [*map(plain_values, stored.fields.columns), wkb]
    metadata = {"geo": json.dumps(geo), **draft_tags()}
    table = pa.table(columns, [*stored.fields.column_names, name], metadata=metadata)
    content = io.BytesIO()
    pyarrow.parquet.write_table(table, content)
    return content.getvalue()


def read_parquet(content: bytes, name: str, file: VectorFile) -> Stored:
    """Read the fields and the primary geometry. A file with no word on geometry is a plain table."""
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    described = (table.schema.metadata or {}).get(b"geo")
    if described is None:
        return Stored(name, without_dictionaries(table), None)
    remedy = "Save it again as GeoParquet with WKB geometry, or as a GeoPackage."
    try:
        geo = json.loads(described)
        column = geo["columns"][geo["primary_column"]]
        if column["encoding"] != "WKB":
            raise OpenCityError(file, f"its geometry is encoded as {column['encoding']!r:.40}", remedy)
        wkb = table[geo["primary_column"]].cast(pa.binary())
        fields = without_dictionaries(table.drop_columns(list(geo["columns"])))
        crs = column.get("crs", _DEFAULT_CRS)
        kinds = column.get("geometry_types", [])
        kind = str(kinds[0]) if len(kinds) == 1 else "Unknown"
    except (ValueError, LookupError, TypeError, RecursionError, pa.ArrowException) as error:
        raise OpenCityError(
            file, f"what it says of its geometry is damaged ({error!r:.80})", remedy
        ) from error
    return Stored(name, fields, wkb, kind, json.dumps(crs) if isinstance(crs, dict) else crs)
