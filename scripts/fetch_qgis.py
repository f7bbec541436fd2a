"""Put conda-forge's QGIS into a folder, unless a recent one is installed: `fetch_qgis.py DIR`.

The panel is also tested in the oldest release that the plugin supports, which goes into DIR-3.40.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST = (3, 40)
RECENT = (3, 44)


def works(program: Path | str | None) -> bool:
    """Whether `program` is the qgis_process of a QGIS that is new enough."""
    if not program or not Path(program).exists():
        return False
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen"}
    said = subprocess.run([program, "--version"], capture_output=True, text=True, env=environment).stdout
    version = re.search(r"QGIS (\d+)\.(\d+)", said)
    return version is not None and (int(version[1]), int(version[2])) >= OLDEST


async def install_with_rattler(prefix: Path, spec: str) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix)


def fetch(prefix: Path, release: tuple[int, int]) -> None:
    spec = "qgis={}.{}".format(*release)
    print(f"Fetching {spec} from conda-forge into {prefix}", flush=True)
    if micromamba := shutil.which("micromamba"):
        channel = ["--override-channels", "--channel", "conda-forge"]
        options = ["--yes", "--quiet", "--no-pyc", "--prefix", str(prefix)]
        subprocess.run([micromamba, "create", *options, *channel, spec], check=True)
    else:
        asyncio.run(install_with_rattler(prefix, spec))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    candidates = (folder / "bin" / "qgis_process", shutil.which("qgis_process"))
    if not os.environ.get("OPENCITY_QGIS") and not any(map(works, candidates)):
        fetch(folder, RECENT)
    oldest = Path("{}-{}.{}".format(folder, *OLDEST))
    if not os.environ.get("OPENCITY_OLDEST_QGIS") and not works(oldest / "bin" / "qgis_process"):
        fetch(oldest, OLDEST)
