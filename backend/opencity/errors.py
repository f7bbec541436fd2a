"""The one exception that users are meant to see."""

import re

FLAG = re.compile(r"(?<![\w/\\'“-])--([a-z][a-z0-9]*(?:-[a-z0-9]+)*)(?![\w/\\-]|\.\w)")
"""Messages name an option as the command line does. Python and the dialogs put their own names in."""


class OpenCityError(Exception):
    """A problem that the user can repair, which is shown without a traceback.

    Args:
        subject: The file or option at fault.
        cause: A clause with no full stop.
        remedy: A whole sentence.

    Example:
        >>> print(opencity.OpenCityError("--cell-size", "0 is out of range", "Choose larger cells."))
        `cell_size`: 0 is out of range. Choose larger cells.
    """

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)
        self.subject = str(subject)
        self.cause = cause.rstrip(". \n")
        self.remedy = remedy

    @property
    def message(self) -> str:
        """Return the whole message, with options named as on the command line."""
        return f"{self.subject}: {self.cause}. {self.remedy}"

    def __str__(self) -> str:
        return with_keywords(self.message)


def with_keywords(message: str) -> str:
    """Return `message` with Python's keywords in place of the command line's options."""
    return FLAG.sub(lambda flag: f"`{flag[1].replace('-', '_')}`", message)
