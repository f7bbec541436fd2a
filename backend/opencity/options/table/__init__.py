"""Every option of every command.

The checks, the command line, the dialogs and the reference are made from it.
"""

from . import asking, building, comparing, disaggregation, learning, measuring, rendering

COMMANDS = {
    **building.COMMANDS,
    **rendering.COMMANDS,
    **asking.COMMANDS,
    **comparing.COMMANDS,
    **measuring.COMMANDS,
    **disaggregation.COMMANDS,
    **learning.COMMANDS,
}
