"""The computer's NVIDIA cards, and whether the pinned PyTorch can compute on one."""

from __future__ import annotations

import re
import shutil
import subprocess  # nosec B404
from collections.abc import Mapping

from ..process import start, stop
from ..translation import tr

CUDA = "cu130"
"""The pinned PyTorch is built with this CUDA, which sets the two limits below."""
OLDEST_CAPABILITY = (7, 5)
OLDEST_DRIVER = 580
PATIENCE_SECONDS = 20


def driver_report(environment: Mapping[str, str]) -> str | None:
    """Return a line for each card, or whatever else the driver says, or None where there is no driver."""
    program = shutil.which("nvidia-smi")
    if program is None:
        return None
    query = ["--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        process = start([program, *query], environment)
    except OSError as error:
        return str(error.strerror)
    with process:
        try:
            return "".join(process.communicate(timeout=PATIENCE_SECONDS)).strip()
        except subprocess.TimeoutExpired:
            stop(process)
            return ""


def cuda_fault(report: str | None) -> str | None:
    """Return a sentence on why no card of a `driver_report` can be used, or None if one can."""
    if report is None:
        return tr("This computer has no NVIDIA driver.")
    cards = re.findall(r"^(.+), (\d+)\.(\d+), (\d+)\.[\d.]+\s*$", report, re.MULTILINE)
    if not cards:  # An old driver does not know the question, and one with no card says so.
        return tr("The NVIDIA driver names no card, or is older than version {}.").format(OLDEST_DRIVER)
    name, major, minor, driver = max(cards, key=lambda card: (int(card[1]), int(card[2])))
    if (int(major), int(minor)) < OLDEST_CAPABILITY:
        return tr("The {} is too old for PyTorch, which needs a GTX 16, an RTX or newer.").format(name)
    if int(driver) < OLDEST_DRIVER:
        return tr(
            "The driver of the {} has version {}. To use the card, update it to {} or newer, and run Set up "
            "again."
        ).format(name, driver, OLDEST_DRIVER)
    return None
