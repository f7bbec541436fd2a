"""`python -m opencity.live` answers JSON lines on its pipes until they close, or until it is idle."""

import argparse
import os
from collections.abc import Iterator

from opencity.io.proj_data import own_proj_data
from opencity.live.server import Server
from opencity.reporting import own_standard_output
from opencity.resources import one_blas_thread, stay_small

_IDLE_SECONDS = 600
_THREADS = 4


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m opencity.live", description=__doc__)
    parser.add_argument(
        "--idle", type=float, default=_IDLE_SECONDS, metavar="SECONDS", help="End after so long unasked."
    )
    idle = parser.parse_args().idle
    stay_small(_THREADS)
    server = Server(_lines(_own_standard_input()), own_standard_output())
    with own_proj_data():
        from opencity.live.operations import Operations

        with one_blas_thread():
            server.run(Operations(), idle)
    os._exit(0)  # Python would wait for the threads that read the pipe and make the overview.


def _own_standard_input() -> int:
    """On Windows a library that is being loaded hangs while another thread waits on standard input."""
    own = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return own


def _lines(pipe: int) -> Iterator[bytes]:
    """Once the pipe has closed nobody waits for an answer, so the process ends in mid-work."""
    with os.fdopen(pipe, "rb") as file:
        yield from file
    os._exit(0)


if __name__ == "__main__":
    main()
