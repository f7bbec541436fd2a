"""The whole job on the sample town: `demo.py DIR` leaves finds, answers, a sheet and a picture there."""

import sys
from pathlib import Path

import geopandas
import rasterio
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from rasterio.plot import plotting_extent

import opencity

THING = "solar panels"
COLOURS = {"yes": "#1b7837", "no": "#e7d4e8", "unsure": "#bbbbbb"}


def draw(preview: Path, finds: Path, answers: Path, picture: Path) -> None:
    figure = Figure(figsize=(13, 5.3), layout="constrained")
    town, found, asked = figure.subplots(1, 3, sharex=True, sharey=True)
    with rasterio.open(preview) as source:
        for axes in town, found:
            axes.imshow(source.read().transpose(1, 2, 0), extent=plotting_extent(source))
    outlines = geopandas.read_file(finds)
    outlines.plot(ax=found, facecolor="none", edgecolor="yellow", linewidth=1.5)
    parcels = geopandas.read_file(answers)
    parcels.plot(ax=asked, color=parcels.answer.fillna("unsure").map(COLOURS), edgecolor="white")
    keys = [Patch(color=colour, label=answer) for answer, colour in COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower right", ncols=len(keys), frameon=False)
    for axes, title in (
        (town, "The sample town"),
        (found, f"Find “{THING}”: {len(outlines)} found"),
        (asked, f"Ask each parcel: “{THING}”"),
    ):
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(picture, dpi=110)


def demo(folder: Path) -> None:
    preview, finds, sheet, answers, picture = (
        folder / name for name in ("town.tif", "panels.gpkg", "panels.html", "parcels.gpkg", "demo.png")
    )
    town = opencity.sample(folder / "town")
    opencity.inspect(town.mesh, output=preview)
    cloud = opencity.build(town.mesh, folder / "town.opencity", overwrite=True).cloud
    opencity.find(cloud, finds, THING, sheet=sheet)
    opencity.find(cloud, folder / "volcanoes.gpkg", "volcano")
    opencity.ask(cloud, town.parcels, answers, THING)
    draw(preview, finds, answers, picture)
    print(
        f"The finds: {finds}\nTheir sheet: {sheet}\nThe parcels' answers: {answers}\nA picture: {picture}\n"
        "The town is made up: it shows how the tools work, not how accurate they are.\n"
        "For your own town, an orthophoto is enough."
    )


if __name__ == "__main__":
    demo(Path(sys.argv[1]))
