"""Every option of every command.

The checks, the command line, the dialogs and the reference are made from it.
"""

from . import (
    asking,
    building,
    comparing,
    disaggregation,
    exploring,
    finding,
    learning,
    measuring,
    rating,
    rendering,
)

COMMANDS = {
    **building.COMMANDS,
    **rendering.COMMANDS,
    **finding.COMMANDS,
    **asking.COMMANDS,
    **exploring.COMMANDS,
    **rating.COMMANDS,
    **comparing.COMMANDS,
    **measuring.COMMANDS,
    **disaggregation.COMMANDS,
    **learning.COMMANDS,
}
