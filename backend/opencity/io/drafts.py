"""Whether a run has read a draft, so that every result of it can say so.

Whatever opens a draft cloud, or a result of one, calls `note_draft`. The writers of rasters, layers and
reports ask `draft_tags`. So a command needs no code of its own for this.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from opencity.reporting import Reporter

DRAFT_TAG = "DRAFT"
DRAFT_NOTE = "This comes from a draft cloud, which has fewer views of each place than a full one."


@dataclass
class Watch:
    """What one run has read."""

    reporter: Reporter
    drafts: set[str] = field(default_factory=set)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(reporter: Reporter) -> Iterator[Watch]:
    """Watch a run for drafts, and warn `reporter` of each. A run inside another is part of that one."""
    watch = _watch.get() or Watch(reporter)
    token = _watch.set(watch)
    try:
        yield watch
    finally:
        _watch.reset(token)


def note_draft(name: str) -> None:
    """Note that the run reads `name`, which is a draft or comes from one."""
    watch = _watch.get()
    if watch and name not in watch.drafts:
        watch.drafts.add(name)
        watch.reporter.warn(
            f"{name} is a draft, with fewer views of each place, and so is this result. "
            "Ask again once the build has been run without --draft."
        )


def draft_tags() -> dict[str, str]:
    """Return the tag that marks a result, if the run has read a draft."""
    watch = _watch.get()
    return {DRAFT_TAG: DRAFT_NOTE} if watch and watch.drafts else {}
