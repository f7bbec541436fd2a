"""What stands in for QGIS where the plugin's Set up and processes run without it."""

import io
import zipfile
from collections import defaultdict
from pathlib import Path

from opencity_plugin.environment import Host

HOST = Host(Path("no-qgis"), Path("no-qgis"), dict)


class Feedback:
    """Keeps what it is told. Cancel is pressed once `cancel_when` holds."""

    def __init__(self, cancel_when=lambda: False):
        self.isCanceled = cancel_when
        self.told = defaultdict(list)

    def __getattr__(self, name):
        return self.told[name].append

    def text(self, *kinds):
        return "\n".join(line for kind in kinds for line in self.told[kind])


def wheel(name, number, files, needs=()):
    """Return the bytes of a wheel, under its file's name."""
    stem = f"{name.replace('-', '_')}-{number}"
    info = f"{stem}.dist-info"
    requirements = "".join(f"Requires-Dist: {need}\n" for need in needs)
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {number}\n{requirements}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, contents in files.items():
            archive.writestr(path, contents)
        archive.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"]))
    return {f"{stem}-py3-none-any.whl": buffer.getvalue()}


def write_index(folder, wheels):
    """Write a package index that needs no server, and return its address."""
    for name, contents in wheels.items():
        project = folder / name.partition("-")[0].replace("_", "-")
        project.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(contents)
        with (project / "index.html").open("a") as page:
            page.write(f'<!DOCTYPE html><a href="{name.replace("+", "%2B")}">{name}</a>')
    return folder.as_uri()


def depend_only_on(package, folder, monkeypatch):
    """Let Set up install `package` in place of the backend's gigabytes."""
    project = folder / "pyproject.toml"
    project.write_text(f'[project]\nname = "opencity"\nversion = "0"\ndependencies = ["{package}"]\n')
    monkeypatch.setattr("opencity_plugin.install.installer.PYPROJECT", project)
