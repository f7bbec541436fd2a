"""Print docs/commands.md from the table of options."""

from opencity.cli import value_name
from opencity.options import Option
from opencity.options.table import COMMANDS

INTRODUCTION = """\
# Commands

`make reference` writes this page from the table of options. Each command is also a
[Python function](python.md), where `--cell-size` is the keyword `cell_size`, and an
[algorithm](algorithms.md). Arguments in **bold** are required.

The exit status is 0, 1 after an error, 2 for bad usage and 130 after Cancel.
`--debug` shows an error's traceback. `opencity --json COMMAND …` prints one JSON object per line,
whose `event` is `progress`, `info`, `warning`, `result` or `error`."""


def row(option: Option) -> str:
    """Return an option's line of the table."""
    flags = ", ".join([option.flag] if option.flags is None else option.flags)
    value = "" if option.kind == "flag" else value_name(option) + "…" * option.many
    usage = f"`{f'{flags} {value}'.strip()}`"
    return f"| {f'**{usage}**' if option.required else usage} | {option.description} |"


if __name__ == "__main__":
    print(INTRODUCTION)
    for name, command in COMMANDS.items():
        options = sorted(
            command.options.values(), key=lambda option: (option.flags != (), not option.required)
        )
        print(f"\n## {name.replace('_', '-')}\n\n{command.summary}\n\n| Argument | Meaning |\n|---|---|")
        print(*map(row, options), sep="\n")
