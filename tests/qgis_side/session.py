"""A real QGIS in a process of its own, with the plugin loaded, for tests and benchmarks."""

import inspect
import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
WINDOW_SETTINGS = """
[PythonPlugins]
opencity=true
processing=true
MetaSearch=false
db_manager=false
grassprovider=false
[core]
httpsfeedqgisorg\\disabled=true
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
[UI]
UITheme={theme}
"""
"""The news feed, fonts and the check for plugins are off, so that the window asks nothing of the network."""


def qgis_prefix():
    """The installation to use: OPENCITY_QGIS, the one that `make test` fetched, or the one on the PATH."""
    if named := os.environ.get("OPENCITY_QGIS"):
        return Path(named)
    found = shutil.which("qgis_process", path=f"{ROOT / '.qgis' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert found, "QGIS is missing: run `make test`, or set OPENCITY_QGIS to the folder it is installed in"
    return Path(found).parents[1]


def oldest_qgis_prefix():
    """The oldest supported release: OPENCITY_OLDEST_QGIS, or the one that `make test` fetched."""
    prefix = Path(os.environ.get("OPENCITY_OLDEST_QGIS") or ROOT / ".qgis-3.40")
    assert prefix.is_dir(), "QGIS 3.40 is missing: run `make test`, or set OPENCITY_OLDEST_QGIS to its folder"
    return prefix


def qgis_environment(profile, prefix=None, **changes):
    """For a QGIS whose settings are all under `profile`. A change to None removes that variable."""
    prefix = prefix or qgis_prefix()
    environment = {
        **os.environ,
        "QGIS_PREFIX_PATH": prefix,
        "QGIS_CUSTOM_CONFIG_PATH": profile,
        "PYTHONPATH": prefix / "share" / "qgis" / "python",
        "PROJ_DATA": prefix / "share" / "proj",
        "QT_QPA_PLATFORM": "offscreen",
        "OPENCITY_PYTHON": sys.executable,
        **changes,
    }
    return {name: str(value) for name, value in environment.items() if value is not None}


def plugin_folder(profile):
    folder = profile / "profiles" / "default" / "python" / "plugins"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@dataclass
class Outcome:
    """A run. Each of `layers`, those it loaded, has id, name, source, crs, renderer, legend, fields, rows."""

    outputs: dict
    error: str
    warnings: list
    statuses: list
    progress: list
    log: str
    layers: list


class Qgis:
    def __init__(self, profile, prefix=None, **environment):
        """With no plugin in `profile` yet, this checkout is linked into it."""
        self.profile, plugins = profile, plugin_folder(profile)
        if not (plugins / "opencity").exists():
            (plugins / "opencity").symlink_to(ROOT)
        self.prefix = prefix or qgis_prefix()
        self.log = profile / "stderr.txt"
        reading, writing = os.pipe()
        self.replies = os.fdopen(reading)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._command(),
                env=qgis_environment(profile, self.prefix, OPENCITY_REPLIES=writing, **environment),
                cwd=profile,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[writing],
                text=True,
            )
        os.close(writing)

    def _command(self):
        return [self.prefix / "bin" / "python3", HERE / "host.py", plugin_folder(self.profile)]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate()
        self.replies.close()

    def attempt(self, algorithm, cancel_when=None, **parameters):
        """Run as the toolbox does. Cancel is pressed once a status holds the text `cancel_when`."""
        outcome = Outcome(**self._ask("run", algorithm, parameters, cancel_when))
        assert "Traceback" not in outcome.error, outcome.error
        return outcome

    def run(self, algorithm, **parameters):
        """`attempt`, which has to succeed."""
        outcome = self.attempt(algorithm, **parameters)
        assert not outcome.error, outcome.error
        return outcome

    def call(self, function, *arguments):
        """Run a function inside QGIS. It does its own imports; arguments and result travel as JSON."""
        return self._ask("call", textwrap.dedent(inspect.getsource(function)), function.__name__, arguments)

    def _ask(self, verb, *arguments):
        print(
            json.dumps({"verb": verb, "arguments": arguments}, default=str),
            file=self.process.stdin,
            flush=True,
        )
        line = self.replies.readline()
        assert line, f"QGIS ended:\n{self.log.read_text()[-4000:]}"
        reply = json.loads(line)
        assert "value" in reply, reply["traceback"]
        return reply["value"]


def virtual_screen():
    """Return an X server and its display. QGIS 3.40 crashes offscreen, where Qt has no clipboard."""
    assert shutil.which("Xvfb"), "Xvfb is missing: install the package xvfb"
    screen = ["-screen", "0", "1920x1080x24", "-dpi", "96"]
    command = ["Xvfb", "-displayfd", "1", *screen, "-nolisten", "tcp", "-terminate"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    return server, f":{server.stdout.readline().strip()}"


class Window(Qgis):
    """The QGIS application itself. `window.name(…)` calls that method of `user.User` inside it."""

    def __init__(self, profile, prefix=None, theme="default", **environment):
        settings = profile / "profiles" / "default" / "QGIS"
        settings.mkdir(parents=True, exist_ok=True)
        for name in ("QGIS3.ini", "QGIS4.ini"):
            (settings / name).write_text(WINDOW_SETTINGS.format(theme=theme))
        folders = profile / "config" / "user-dirs.dirs"
        folders.parent.mkdir(exist_ok=True)
        folders.write_text(f'XDG_DOCUMENTS_DIR="{profile / "documents"}"\n')
        own = {"XDG_CONFIG_HOME": folders.parent, "OPENCITY_TESTS": HERE.parent}
        self.screen, self.display = virtual_screen()
        own |= {"DISPLAY": self.display, "QT_QPA_PLATFORM": "xcb"}
        # Its Python takes the packages of the first `python3` on the path, which may be a virtual one.
        own["PATH"] = f"{(prefix or qgis_prefix()) / 'bin'}{os.pathsep}{os.environ['PATH']}"
        super().__init__(profile, prefix, **own | environment)

    def __exit__(self, *error):
        try:
            super().__exit__(*error)
        finally:
            self.screen.terminate()
            self.screen.communicate()

    def _command(self):
        quiet = ["--nologo", "--noversioncheck"]
        return [self.prefix / "bin" / "qgis", *quiet, "--code", HERE / "window.py"]

    def __getattr__(self, name):
        return partial(self._ask, "act", name)
