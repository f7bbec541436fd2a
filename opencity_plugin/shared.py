"""The backend's folder as a package that skips its `__init__`, so that both sides write files by one rule.

Only its modules `companions`, `errors`, `guard` and `outputs` need nothing beyond the standard library.
"""

from .files import BACKEND

__path__ = [str(BACKEND / "opencity")]
