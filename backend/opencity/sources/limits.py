"""How large and how deep a source may be, and the errors for one that is damaged or goes beyond."""

import zlib
from dataclasses import dataclass
from xml.etree.ElementTree import ParseError  # nosec B405
from zipfile import BadZipFile

import numpy as np
from defusedxml import DefusedXmlException

from opencity.errors import OpenCityError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    remedy: str = "If the file is sound, export it again in smaller tiles."

    def check(self, count: float, subject: object) -> None:
        if count > self.most:
            raise OpenCityError(subject, f"goes beyond the limit of {self.most:,} {self.what}", self.remedy)


_AGAIN = "It is probably damaged: export it again."

FILE_BYTES = Limit(4_000_000_000, "bytes in one mesh file")
UNPACKED_BYTES = Limit(1_000_000_000, "bytes unpacked into memory", "If it is sound, unpack it first.")
PACKING_RATIO = Limit(200, "unpacked bytes for each packed one", "If it is sound, unpack it first.")
JSON_BYTES = Limit(200_000_000, "bytes of JSON")
SIDECAR_BYTES = Limit(20_000_000, "bytes in a sidecar", "Give the CRS and origin yourself.")
LINE_BYTES = Limit(1_000_000, "bytes in a line", _AGAIN)
TRIANGLES = Limit(50_000_000, "triangles or vertices in one file")
TEXTURE_PIXELS = Limit(16_384**2, "pixels in a texture", "Export the mesh with smaller textures.")
FILES = Limit(2_000_000, "files or tiles", "Choose the folder or tileset of a part of the city.")
DEPTH = Limit(100, "levels of nesting", _AGAIN)
REPEATS = Limit(256, "uses of one file in a tileset", _AGAIN)


class DamageError(Exception):
    """A file breaks the rules of its format. The message is a clause, and `reading` adds the file's name."""


# These two are classes, since from Python 3.12 an error raised in a `contextmanager` is part of a reference
# cycle. That would keep the damaged file mapped, and Windows would not let the user copy it again.


class reading:
    """Name the file in errors that only a file can cause. Any other error is a bug, and passes as one."""

    def __init__(self, subject: object, remedy: str = "Copy or export it again.") -> None:
        self._subject = subject
        self._remedy = remedy
        self._quiet = np.errstate(all="ignore")

    def __enter__(self) -> None:
        self._quiet.__enter__()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._quiet.__exit__(None, None, None)
        remedy = self._remedy
        if isinstance(error, DefusedXmlException):
            cause = "declares XML entities, which are not read"
        elif isinstance(error, DamageError | BadZipFile | EOFError | ParseError | zlib.error):
            cause = f"is damaged ({str(error)[:200]})"
        elif isinstance(error, OSError):
            cause = f"cannot be read ({error.strerror or error})"
            remedy = f"Check that you may open it. {remedy}"
        else:
            return
        raise OpenCityError(self._subject, cause, remedy) from error


class decoding:
    """Count `errors` as damage. This goes round a library's decoder alone, with none of our code inside."""

    def __init__(self, what: str, *errors: type[Exception]) -> None:
        self._what = what
        self._errors = errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, self._errors) and not isinstance(error, DefusedXmlException):
            raise DamageError(f"{self._what} does not decode: {error}") from error
