"""`sample` writes the sample town into a folder."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.outputs import PathLike, atomic_write, check_output
from opencity.io.vectors.writing import write_frame
from opencity.options.table.layers import SEED
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.town import registers
from opencity.town.draws import Draws
from opencity.town.later import rebuilt, write_flight
from opencity.town.mesh import mesh_companions, write_mesh
from opencity.town.plan import Plan, lay_out

_MARK = "<!-- The sample town of OpenCity. It is made up, and so is its place. -->"
_METADATA = f"""<?xml version="1.0" encoding="utf-8"?>
{_MARK}
<ModelMetadata version="1">
  <SRS>{registers.CRS}</SRS>
  <SRSOrigin>{",".join(map(str, registers.ORIGIN))}</SRSOrigin>
</ModelMetadata>
"""


@dataclass(frozen=True)
class Town:
    """The sample town's files. Every key is text with leading zeros."""

    mesh: Path
    """This is a textured OBJ, 300 m square, placed by the `metadata.xml` beside it."""
    parcels: Path
    """It holds polygons: `parcel_id`, `land_use`, `area_m2`."""
    buildings: Path
    """It holds footprints: `building_id`, `style`, `floors`, and `year` for some."""
    sales: Path
    """It holds points: `sale_id`, `price_m2`."""
    census: Path
    """It holds polygons: `area_id`, `district`, `buildings`."""
    population: Path
    """This is a CSV table: `area_id` and `population`, for some of the census areas."""
    later_photo: Path
    """This is an orthophoto of the town some years later, in other light and a little shifted."""
    later_surface: Path
    """This is that flight's surface model, in another vertical datum."""


@command
def sample(output_dir: PathLike, *, seed: int = SEED.default, reporter: Reporter = PROGRESS_BAR) -> Town:
    """Generate a town to try everything on.

    Example:
        >>> opencity.sample("other town", seed=1).mesh.name
        'town.obj'
    """
    folder = Path(output_dir)
    town = _files_in(folder)
    files = [*astuple(town), *mesh_companions(town.mesh), folder / "metadata.xml"]
    _protect_other_files(folder, [check_output(file).name for file in files])
    rng = np.random.default_rng(seed)
    plan = lay_out(rng)
    with atomic_write(town.mesh) as scratch:
        written = _files_in(scratch.parent)
        draws = Draws(rng)
        painting, registering, repainting = reporter.split(4, 1, 3)
        painting.progress("Painting the town", 0)
        write_mesh(plan, scratch, draws)
        scratch.with_name("metadata.xml").write_text(_METADATA, encoding="utf-8")
        registering.progress("Writing its registers", 0)
        _write_registers(plan, written, rng)
        repainting.progress("Painting it some years later", 0)
        write_flight(rebuilt(plan), written.later_photo, written.later_surface, draws)
    reporter.progress("Painting it some years later", 1)
    return town


def _files_in(folder: Path) -> Town:
    names = "town.obj", "parcels.gpkg", "buildings.gpkg", "sales.gpkg", "census.gpkg", "population.csv"
    return Town(*(folder / name for name in (*names, "later.tif", "later_surface.tif")))


def _write_registers(plan: Plan, town: Town, rng: np.random.Generator) -> None:
    write_frame(registers.parcels(plan), town.parcels)
    write_frame(registers.buildings(plan, rng), town.buildings)
    write_frame(registers.sales(plan, rng), town.sales)
    areas, population = registers.census(plan, rng)
    write_frame(areas, town.census)
    population.to_csv(town.population, index=False)


def _protect_other_files(folder: Path, names: list[str]) -> None:
    """An earlier sample town may be replaced, but not somebody's own `parcels.gpkg`."""
    metadata = folder / "metadata.xml"
    taken = sorted(name for name in names if (folder / name).exists())
    if taken and not (metadata.is_file() and _MARK.encode() in metadata.read_bytes()):
        raise OpenCityError(
            folder, f"the sample town would replace {', '.join(taken)}", "Choose an empty folder."
        )
