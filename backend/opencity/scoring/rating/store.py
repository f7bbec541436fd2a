"""Every answer that was paid for, kept as it came, one line an image."""

import json
import threading
from contextlib import suppress

from opencity.cloud.manifest import digest
from opencity.io.outputs import check_folder, writing
from opencity.resources import cache_folder

_WITHHELD = "withheld"
"""It marks an answer that the model filtered or cut off. An empty one without it may be a server's error."""


class AnswerStore:
    """The answers to one question about one city. `identity` is all that decides them but the camera."""

    def __init__(self, identity: object) -> None:
        self.path = cache_folder("ratings") / f"{digest(identity)}.jsonl"
        self.answers: dict[str, str] = {}
        self.failed_before: set[str] = set()
        self._lock = threading.Lock()
        check_folder(self.path.parent, self.path)
        with writing(self.path), self.path.open("a+b") as file:
            file.seek(0)
            for line in file:
                with suppress(ValueError, TypeError):  # A line that a crash cut off is asked for again.
                    picture, answer, *marks = json.loads(line)
                    if answer is None:
                        self.failed_before.add(picture)
                    elif answer or _WITHHELD in marks:
                        self.answers[picture] = str(answer)

    def add(self, picture: str, answer: str | None) -> None:
        """None notes a failure. The line break comes first, so that no cut-off line spoils the next."""
        with self._lock, writing(self.path), self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([picture, answer, _WITHHELD] if answer == "" else [picture, answer]))
            if answer is not None:
                self.answers[picture] = answer
