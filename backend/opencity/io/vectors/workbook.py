"""A layer's fields as an Excel workbook, with typed cells under a frozen header that filters."""

import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.parsers import expat

import pyarrow as pa
import pyarrow.compute as pc
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from opencity.errors import OpenCityError

MOST_ROWS = 1_048_575
"""A sheet has one more, which the header takes."""
MOST_COLUMNS = 16_384
MOST_LETTERS = 32_767
_EXACT_INTEGERS = 10**15
"""Excel keeps 15 digits of a number."""
_FIRST_YEAR = 1900
_BATCH = 4096
_WIDTHS = 8, 50
_FILTER_BUTTON = 3
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
"""XML cannot hold these characters, and Excel would read such an underscore as the start of an escape."""
_REMEDY = "Write a .gpkg or .csv file, which has no such limit."


def workbook_bytes(fields: pa.Table, path: Path) -> bytes:
    """Return the content of the workbook `path`, with one sheet. `fields` holds no lists and no bytes."""
    _check_size(fields, path)
    names = fields.column_names
    columns = [_exact(column) for column in fields.columns]
    _check_texts(names, columns, path)
    book = Workbook(write_only=True)
    sheet = book.create_sheet(_sheet_name(path.stem))
    sheet.freeze_panes = "A2"
    for number, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        sheet.column_dimensions[get_column_letter(number)].width = _width(name, column)
    if names:
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(names))}{len(fields) + 1}"
    header = [_text_cell(sheet, name) for name in names]
    for cell in header:
        cell.font = Font(name="Calibri", size=11, bold=True)
    sheet.append(header)
    for row in zip(*map(_values, columns), strict=True):
        sheet.append([_cell(sheet, value) for value in row])
    content = io.BytesIO()
    book.save(content)
    _check_whole(content)
    return content.getvalue()


def _check_size(fields: pa.Table, path: Path) -> None:
    for count, most, what in (len(fields), MOST_ROWS, "rows"), (fields.num_columns, MOST_COLUMNS, "columns"):
        if count > most:
            raise OpenCityError(path, f"it would have {count:,} {what}, and Excel holds {most:,}", _REMEDY)


def _check_texts(names: list[str], columns: list[pa.ChunkedArray], path: Path) -> None:
    """openpyxl would cut a longer text without a word. Excel counts in UTF-16, where an emoji is two."""
    for name, column in zip(names, columns, strict=True):
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            continue
        for row, text in enumerate(_values(column), 1):
            if text and len(_escaped(text).encode("utf-16-le")) > 2 * MOST_LETTERS:
                cause = f"{name!r} of feature {row:,} is longer than the {MOST_LETTERS:,} letters of a cell"
                raise OpenCityError(path, cause, _REMEDY)


def _check_whole(content: io.BytesIO) -> None:
    """The sheet passes through a temporary file, so it is read back to its last tag."""
    with zipfile.ZipFile(content) as archive, archive.open("xl/worksheets/sheet1.xml") as sheet:
        try:
            expat.ParserCreate().ParseFile(sheet)
        except expat.ExpatError as error:
            raise OSError("the workbook came out incomplete") from error


def _exact(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column that Excel shows as it is: long ids as text, and float32 with no stray digits."""
    if pa.types.is_float32(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(column.type):
        ends = pc.min_max(column).as_py().values()
        if any(abs(end or 0) >= _EXACT_INTEGERS for end in ends):
            return column.cast(pa.string())
    return column


def _values(column: pa.ChunkedArray) -> Iterator[Any]:
    batches = (column.slice(start, _BATCH).to_pylist() for start in range(0, len(column), _BATCH))
    return chain.from_iterable(batches)


def _cell(sheet: Any, value: Any) -> Any:
    """Excel has no infinity, no date before 1900 and no time zones."""
    if isinstance(value, str):
        return _text_cell(sheet, value)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else _text_cell(sheet, str(value))
    if isinstance(value, date) and value.year < _FIRST_YEAR:
        return _text_cell(sheet, value.isoformat())
    if isinstance(value, datetime) and value.tzinfo:
        cell = WriteOnlyCell(sheet, value.astimezone(UTC).replace(tzinfo=None))
        cell.number_format = 'yyyy-mm-dd hh:mm:ss "UTC"'
        return cell
    return value


def _text_cell(sheet: Any, text: str) -> Any:
    """Return a cell that is no formula and no error, and that does not become one when it is edited."""
    cell = WriteOnlyCell(sheet, _escaped(text))
    cell.data_type = "s"
    if text.lstrip().startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True
    return cell


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _width(name: str, column: pa.ChunkedArray) -> int:
    """Return a width in letters for the name and the first rows. A number that does not fit shows as ###."""
    values = [value for value in islice(_values(column), _BATCH) if value is not None]
    if pa.types.is_integer(column.type):
        values += pc.min_max(column).as_py().values()
    texts = (f"{value:.11g}" if isinstance(value, float) else str(value) for value in values)
    widest = max(_widest([name]) + _FILTER_BUTTON, _widest(texts))
    return min(max(widest + 2, _WIDTHS[0]), _WIDTHS[1])


def _widest(texts: Iterable[str]) -> int:
    """A Chinese, Japanese or Korean letter is twice as wide."""
    starts = (text[: _WIDTHS[1]] for text in texts)
    widths = (sum(1 + (unicodedata.east_asian_width(it) in "WF") for it in text) for text in starts)
    return max(widths, default=0)


def _sheet_name(stem: str) -> str:
    """Excel allows 31 letters, with no quote at either end, and keeps the name History for itself."""
    name = re.sub(r"[\0-\x1f\\/*?:\[\]\ud800-\udfff\ufffe-\U0010ffff]", "_", stem)[:31].strip("'")
    return name if name.casefold() not in ("", "history") else f"{name}_"
