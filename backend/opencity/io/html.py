"""An HTML page with no scripts and no outside files. Every text given to it stays text."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from opencity.io.drafts import draft_tags
from opencity.io.outputs import PathLike, write_text

_METRIC_NAMES = {
    "roc_auc": "ROC-AUC",
    "accuracy": "Accuracy",
    "best_accuracy": "Best accuracy",
    "spearman": "Spearman",
    "f1": "F1",
    "brier": "Brier score",
    "mae": "MAE",
    "rmse": "RMSE",
    "mape": "MAPE (%)",
}


class Page:
    """Add parts in reading order, then take `html()`."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = list[str]()
        for note in draft_tags().values():
            self.text(note, "warning")

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str, style: str = "plain") -> None:
        """Add a paragraph. `style` is plain, verdict, warning or note."""
        self._parts.append(f'<p class="{escape(style)}">{escape(text)}</p>')

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Numbers are rounded for reading, and None shows as a dash."""
        lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
        lines += ["".join(f"<td>{escape(readable(cell))}</td>" for cell in row) for row in rows]
        self._parts.append("<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>")

    def metrics(self, rows: Mapping[str, Mapping[str, float | None]]) -> None:
        """Add a table with a row for each named set of metrics, and the columns of the first."""
        names = [name for name in _METRIC_NAMES if name in next(iter(rows.values()))]
        cells = ([title, *(row.get(name) for name in names)] for title, row in rows.items())
        self.table(["", *(_METRIC_NAMES[name] for name in names)], cells)

    def picture(
        self, data: bytes, caption: str, media_type: str = "image/svg+xml", size: str = "large"
    ) -> None:
        """`size` is large, for two in a row, or small, for four."""
        image = _image(data, media_type, caption)
        self._parts.append(
            f'<figure class="{escape(size)}">{image}<figcaption>{escape(caption)}</figcaption></figure>'
        )

    def card(
        self, jpeg: bytes, heading: str, lines: Sequence[str], choices: Sequence[str], beside: bytes = b""
    ) -> None:
        """Add an image to fill in on paper, three in a row, with a box for each choice and room to write.

        With a second JPEG `beside` the first, two cards fill a row.
        """
        images = "".join(_image(it, "image/jpeg", heading) for it in (jpeg, beside) if it)
        caption = "<br>".join([f"<b>{escape(heading)}</b>", *map(escape, lines)])
        boxes = "".join(f"<span>{escape(choice)}</span>" for choice in choices)
        self._parts.append(
            f'<figure class="card{" pair" * bool(beside)}">{images}'
            f'<figcaption>{caption}<div class="boxes">{boxes}</div></figcaption></figure>'
        )

    def html(self) -> str:
        template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
        return template.substitute(title=escape(self._title), body="\n".join(self._parts))


def _image(data: bytes, media_type: str, words: str) -> str:
    source = f"data:{escape(media_type)};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{source}" alt="{escape(words)}">'


def readable(cell: object) -> str:
    """Return a number with about three significant digits, and no exponent unless it is tiny."""
    if cell is None:
        return "–"
    if not isinstance(cell, int | float):
        return str(cell)
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}" if abs(cell) >= 10_000 else f"{cell:.0f}"
    return f"{cell:.3f}" if cell == 0 or 0.01 <= abs(cell) <= 1 else f"{cell:.3g}"


def write_report(
    data: PathLike | None, html: PathLike | None, report: Mapping[str, Any], page: Page
) -> tuple[Path, Path]:
    """Write a report as JSON and as a page, and return the two paths."""
    files = Path(data or ""), Path(html or "")
    report = {**report, "draft": True} if draft_tags() else report
    write_text(files[0], json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
    write_text(files[1], page.html())
    return files


def notebook_table(title: str, facts: Mapping[str, str]) -> str:
    """Return the HTML that a notebook shows for an object."""
    rows = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts.items())
    return f"<table><caption>{escape(title)}</caption>{rows}</table>"
