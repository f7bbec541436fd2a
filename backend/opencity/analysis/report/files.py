"""The pair of files that a report is written to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opencity.analysis.report.page import Page
from opencity.outputs import PathLike, check_output, write_text


@dataclass(frozen=True)
class ReportFiles:
    json: Path
    html: Path

    @staticmethod
    def checked(output: PathLike, html: PathLike | None) -> "ReportFiles":
        """Fail now if either cannot be written. By default the page lies beside `output`."""
        data = check_output(output, [".json"])
        return ReportFiles(data, check_output(html or data.with_suffix(".html"), [".html", ".htm"]))

    def write(self, report: Mapping[str, Any], page: Page) -> None:
        write_text(self.json, json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
        write_text(self.html, page.html())
