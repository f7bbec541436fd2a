"""Every option of every command.

The checks, the command line, the dialogs and the reference are made from it.
"""

from . import asking, building, disaggregation, learning, measuring, rendering

COMMANDS = {
    **building.COMMANDS,
    **rendering.COMMANDS,
    **asking.COMMANDS,
    **measuring.COMMANDS,
    **disaggregation.COMMANDS,
    **learning.COMMANDS,
}
