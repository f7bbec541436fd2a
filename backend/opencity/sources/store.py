"""Work on a source that is done once and kept in the cache folder, until it has not been used for a month."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from opencity.errors import OpenCityError
from opencity.io.outputs import write_text
from opencity.reporting import Reporter
from opencity.resources import cache_folder
from opencity.sources import fingerprint
from opencity.sources.files import Entry, blocks
from opencity.sources.fingerprint import digest

Record = dict[str, Any]

VERSION = 3
KEPT_SECONDS = 30 * 24 * 3600


def stored(
    key: Iterable[object],
    make: Callable[[Path], Record],
    is_current: Callable[[Path, Record], bool] = lambda *_: True,
) -> tuple[Path, Record]:
    """Return the folder for `key`, and the record that `make` returned when it filled that folder."""
    folder = cache_folder("sources") / digest([VERSION, *key])
    index = folder / "index.json"
    _forget_unused(folder.parent)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            with suppress(FileNotFoundError, ValueError):
                record = json.loads(index.read_bytes())
                if is_current(folder, record):
                    os.utime(folder)
                    return folder, record
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            record = make(folder)
            write_text(index, json.dumps(record))
            return folder, record
    except OSError as error:
        raise OpenCityError(
            folder.parent,
            f"cannot be written ({error.strerror or error})",
            "Free some space, or set OPENCITY_CACHE to another folder.",
        ) from error


@cache
def _forget_unused(root: Path) -> None:
    """Forget what has not been used for long, once in each process."""
    for folder in root.glob("*"):
        with suppress(OSError):
            if (
                re.fullmatch("[0-9a-f]{32}", folder.name)
                and time.time() - folder.stat().st_mtime > KEPT_SECONDS
            ):
                shutil.rmtree(folder)
                folder.with_suffix(".lock").unlink()


def checksum(files: Sequence[Entry], reporter: Reporter) -> str:
    """Cover what `files_digest` only samples. A zip's members are left to the CRCs that it takes."""
    files = [file for file in files if not file.is_remote]
    total = sum(file.size for file in files)
    if total <= fingerprint.BUDGET_BYTES:
        return ""
    on_disk = [file for file in dict.fromkeys(files) if file.archive is None and file.data is None]

    def read(_folder: object) -> Record:
        summary = hashlib.sha256()
        done = 0
        for block in (block for file in on_disk for block in blocks(file)):
            summary.update(block)
            done += len(block)
            reporter.progress("Checking the source", min(done / total, 0.999))
        reporter.progress("Checking the source", 1)
        return {"checksum": summary.hexdigest()}

    return stored(["checksum", [file.stamp for file in on_disk]], read)[1]["checksum"]
