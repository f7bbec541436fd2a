"""CSV files and XLSX sheets, read strictly: a row is whole, or the message names it."""

import csv
import io
import re
import unicodedata
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from xml.etree.ElementTree import ParseError  # nosec B405: only the error; openpyxl parses through defusedxml.
from zipfile import BadZipFile

from opencity.errors import OpenCityError
from opencity.io.names import VectorFile
from opencity.io.vectors.stored import UndecodableError, decode, layer_choice_error

WORKBOOKS = (".xlsx", ".xlsm")
MAX_TITLE_ROWS = 100
_SEPARATORS = ",;\t|"
_LONGEST_CELL = 2**31 - 1  # A polygon as WKT is longer than the csv module's own limit.

Row = Sequence[object]


@dataclass(frozen=True)
class Header:
    """What a header row has to name."""

    accepts: Callable[[set[str]], bool]
    """It is given the row's cells as `column_name` spells them."""
    described: str


@dataclass(frozen=True)
class Table:
    sheet: str | None
    header: list[str]
    rows: dict[int, Row]
    """They are keyed by the number that a spreadsheet shows. A row has a cell for each column, or is a note
    of one cell.
    """

    def find(self, file: VectorFile, name: str) -> int:
        """Return the place of the one column that is called `name`."""
        places = [place for place, cell in enumerate(self.header) if column_name(cell) == column_name(name)]
        if len(places) > 1:
            raise OpenCityError(file, f"two columns are called {name!r}", "Rename one of them.")
        return places[0]


def column_name(cell: object) -> str:
    """`Area Id` and `area_id` name the same column."""
    text = unicodedata.normalize("NFKC", _text(cell)).replace("\u200b", "").replace("\ufeff", "")
    return re.sub(r"[\s_]+", " ", text).strip().casefold()


def read_table(content: bytes, suffix: str, file: VectorFile, header: Header) -> Table:
    """Read the rows under the first one, on any sheet or with any separator, that `header` accepts.

    Empty rows and repetitions of the header are left out.
    """
    search = _HeaderSearch(header)
    table = _read_workbook(content, file, search) if suffix in WORKBOOKS else _read_csv(content, file, search)
    if table is None:
        cause = f"none of its first {MAX_TITLE_ROWS} rows names {header.described}"
        raise OpenCityError(file, cause, f"Its columns are: {', '.join(search.widest[:30]) or 'none'}.")
    if not table.rows:
        raise OpenCityError(file, "it has no rows under its header", "Choose a table with values.")
    return table


class _HeaderSearch:
    def __init__(self, header: Header) -> None:
        self._header = header
        self.widest: list[str] = []
        """This is the fullest row so far, which is the likeliest header to show in a message."""

    def find(self, rows: Iterator[Row]) -> tuple[int, list[str]] | None:
        """Advance `rows` past the header, and return its number and its names."""
        for number, row in enumerate(islice(rows, MAX_TITLE_ROWS), 1):
            names = [_text(cell) for cell in row]
            self.widest = max(self.widest, list(filter(None, names)), key=len)
            if self._header.accepts(set(map(column_name, names))):
                return number, names
        return None


def _read_workbook(content: bytes, file: VectorFile, search: _HeaderSearch) -> Table | None:
    import openpyxl

    tables = []
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            chosen = [sheet for sheet in sheets if file.layer in (None, sheet.title)]
            if not chosen:
                raise layer_choice_error(file, (sheet.title for sheet in sheets))
            for sheet in chosen:
                sheet.reset_dimensions()  # Some programs state a wrong size.
                rows = sheet.iter_rows(values_only=True)
                if found := search.find(rows):
                    tables.append(_sheet_table(sheet.title, found[1], enumerate(rows, found[0] + 1)))
    except (OSError, KeyError, ValueError, EOFError, BadZipFile, ParseError, zlib.error) as error:
        cause = f"cannot be read as a table ({error})"
        raise OpenCityError(file, cause, "Save it again as XLSX, with no password.") from error
    if len(tables) > 1:
        cause = f"the sheets {', '.join(str(table.sheet) for table in tables)} all have these columns"
        raise OpenCityError(file, cause, f"Name one, as in '{file.path.name}|layername={tables[0].sheet}'.")
    return next(iter(tables), None)


def _sheet_table(sheet: str, header: list[str], numbered: Iterable[tuple[int, Row]]) -> Table:
    rows = dict(_data_rows(header, numbered))
    width = max(map(len, [header, *rows.values()]))
    padded: dict[int, Row] = {number: [*row, *[None] * (width - len(row))] for number, row in rows.items()}
    return Table(sheet, header + [""] * (width - len(header)), padded)


def _read_csv(content: bytes, file: VectorFile, search: _HeaderSearch) -> Table | None:
    text = decode(content, file).rstrip("\x1a")  # Old programs end a file with Ctrl-Z.
    if "\0" in text:
        raise UndecodableError(file, "its text, which holds NUL characters,")
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(text, newline="")
    for separator in _SEPARATORS:
        lines.seek(0)
        if found := search.find(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
            number, header = found
            rows = dict(_data_rows(header, _csv_rows(file, lines, separator, number + 1, len(header))))
            return Table(None, header, _whole_rows(file, header, rows))
    return None


def _csv_rows(
    file: VectorFile, lines: Iterable[str], separator: str, number: int, width: int
) -> Iterator[tuple[int, Row]]:
    """Number the rows. An open quote swallows the rows after it, up to the end or to another quote."""
    remedy = 'Close or remove that quote. Inside a quoted value, a quote is written twice ("").'
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if any(_holds_rows(cell, separator, width) for cell in row if "\n" in cell or "\r" in cell):
                raise OpenCityError(file, f"a quote in row {number} runs on into the next rows", remedy)
            yield number, row
            number += 1
    except csv.Error as error:
        raise OpenCityError(file, f"a quote in row {number} is not closed properly", remedy) from error


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Return whether a cell of several lines has the separators of whole rows, as an address or a remark has
    not.
    """
    lines = [line for line in cell.splitlines() if line]
    if any(width > 2 and line.count(separator) == width - 1 for line in lines[1:-1]):
        return True
    return 0 < (len(lines) - 1) * (width - 1) == cell.count(separator)


def _data_rows(header: list[str], numbered: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    for number, row in numbered:
        texts = [_text(cell).removeprefix("\ufeff") for cell in row]
        if any(texts) and texts != header:
            yield number, row


def _whole_rows(file: VectorFile, header: list[str], rows: dict[int, Row]) -> dict[int, Row]:
    """Refuse a row whose cells may have shifted. A separator that ends every row shifts nothing."""
    named = max(place for place, name in enumerate(header, 1) if name)
    widths = {len(row) for row in rows.values() if len(row) > 1}
    for number, row in rows.items():
        too_long = len(row) > len(header) and (len(widths) > 1 or any(map(_text, row[len(header) :])))
        if too_long or 1 < len(row) < named:
            cause = f"row {number} has {len(row)} cells and the header {len(header)}"
            remedy = (
                "Give each row a cell for every column, and put quotes round values that hold the separator."
            )
            raise OpenCityError(file, cause, remedy)
    padding = [""] * len(header)
    return {
        number: row if len(row) < named else [*row, *padding][: len(header)] for number, row in rows.items()
    }


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()
