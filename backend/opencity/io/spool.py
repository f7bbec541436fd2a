"""Arrays that wait in memory, and once that is full in a temporary file."""

import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from opencity.io.outputs import writing

_BYTES_IN_MEMORY = 40 << 20


@dataclass(frozen=True)
class Spooled:
    """An array of float32 in a spool's file, of which a range of rows can be read."""

    file: IO[bytes]
    start: int
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> np.ndarray:
        array = np.empty((rows.stop - rows.start, *self.shape[1:]), np.float32)
        self.file.seek(self.start + rows.start * array[0].nbytes)
        self.file.readinto(array.data)  # type: ignore[attr-defined]
        return array


class Spool:
    """Its arrays last as long as it does. Only one thread at a time may keep or read one."""

    def __init__(self) -> None:
        self._bytes = 0

    def keep(self, array: np.ndarray) -> np.ndarray | Spooled:
        """Return the float32 `array`, or what stands for it."""
        self._bytes += array.nbytes
        if self._bytes <= _BYTES_IN_MEMORY:
            return array
        with writing(Path(tempfile.gettempdir())):
            start = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        return Spooled(self._file, start, array.shape)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
