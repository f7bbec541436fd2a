"""Do as a new user would, in any installed QGIS: `try_plugin.py QGIS_PROCESS`.

It puts the zip into an empty profile, runs Set up, and takes a corner of the sample town to a printed map.
With OPENCITY_PYTHON set, that Python is used and Set up is left out. It needs only the standard library.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pack import pack

LAKE_SHORE = "550200,550270,5800230,5800290 [EPSG:25832]"


def try_plugin(program: str, folder: Path) -> None:
    profile = folder / "profile"
    work = folder / "Jörg 東京"
    work.mkdir()
    pack(folder / "opencity.zip")
    shutil.unpack_archive(folder / "opencity.zip", profile / "profiles" / "default" / "python" / "plugins")
    environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profile), "QT_QPA_PLATFORM": "offscreen"}
    subprocess.run([program, "plugins", "enable", "opencity"], env=environment, check=True)

    def run(algorithm: str, **inputs: object) -> None:
        """The values go in as JSON, since on Windows the program is a batch file, which would mangle them."""
        print(f"Running {algorithm}", flush=True)
        request = json.dumps({"inputs": inputs}, default=str).encode()
        command = [program, "run", f"opencity:{algorithm}", "-"]
        subprocess.run(command, input=request, env=environment, stdout=subprocess.DEVNULL, check=True)

    if not os.environ.get("OPENCITY_PYTHON"):
        run("setup", FOLDER=work / "env")
    town = work / "town"
    run("sample", OUTPUT=town)
    run("build", INPUT=town / "town.obj", EXTENT=LAKE_SHORE, OUTPUT=work / "town.opencity")
    run("score", CLOUD=work / "town.opencity", POSITIVE="water", OUTPUT=work / "water.tif")
    run("join", RASTER=work / "water.tif", INPUT=town / "parcels.gpkg", OUTPUT=work / "joined.geojson")
    run("exportmap", INPUT=work / "water.tif", OUTPUT=work / "water.pdf")
    rows = [it["properties"] for it in json.loads((work / "joined.geojson").read_bytes())["features"]]
    wettest = max((row for row in rows if row["score_mean"] is not None), key=lambda row: row["score_mean"])
    if wettest["land_use"] != "water" or not (work / "water.pdf").is_file():
        sys.exit("The lake is not the parcel most like water, or the map is missing.")
    print("The lake is the parcel most like water, and the map is printed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try_plugin(sys.argv[1], Path(scratch))
