"""The backend's folder as a package that skips its `__init__`, so that both sides have one table of options
and one writer.

Only the modules that say so need nothing beyond the standard library: the options, the formats and the
writer.
"""

from .files import BACKEND

__path__ = [str(BACKEND / "opencity")]
