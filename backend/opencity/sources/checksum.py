"""A checksum of every byte of a large source, which is read again only once a file has been written."""

import hashlib
from collections.abc import Sequence

from opencity.reporting import Reporter
from opencity.sources import fingerprint
from opencity.sources.files import Entry, blocks
from opencity.sources.store import Record, stored


def checksum(files: Sequence[Entry], reporter: Reporter) -> str:
    """Cover what `files_digest` only samples. A zip's members are left to the CRCs that it takes."""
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
