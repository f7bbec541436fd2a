"""`sample`: write the sample town into a folder."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from opencity.analysis.layer_output import write_frame
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.outputs import PathLike, atomic, check_output
from opencity.reporting import Reporter, TerminalReporter
from opencity.town import registers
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
_DEFAULTS = defaults("sample")


@dataclass(frozen=True)
class Town:
    """The sample town's files. Every key is text with leading zeros."""

    mesh: Path
    """A textured OBJ, 300 m square, placed by the `metadata.xml` beside it."""
    parcels: Path
    """Polygons: `parcel_id`, `land_use`, `area_m2`."""
    buildings: Path
    """Footprints: `building_id`, `style`, `floors`, and `year` for some."""
    sales: Path
    """Points: `sale_id`, `price_m2`."""
    census: Path
    """Polygons: `area_id`, `district`, `buildings`."""
    population: Path
    """A CSV table: `area_id` and `population`, for some of the census areas."""


def sample(output_dir: PathLike, *, seed: int = _DEFAULTS["seed"], reporter: Reporter | None = None) -> Town:
    """Generate a town to try everything on. The same `seed` gives the same town."""
    reporter, folder = reporter or TerminalReporter(), Path(output_dir).absolute()
    if seed < 0:
        raise OpenCityError("seed", f"{seed} is negative", "Give a whole number from 0 up.")
    town = _files_in(folder)
    files = [*astuple(town), *mesh_companions(town.mesh), folder / "metadata.xml"]
    _protect_other_files(folder, [check_output(file).name for file in files])
    rng = np.random.default_rng(seed)
    plan = lay_out(rng)
    with atomic(town.mesh) as scratch:
        reporter.progress("Painting the town", 0)
        write_mesh(plan, scratch, rng)
        scratch.with_name("metadata.xml").write_text(_METADATA, encoding="utf-8")
        reporter.progress("Writing its registers", 0.8)
        _write_registers(plan, _files_in(scratch.parent), rng)
    reporter.progress("Writing its registers", 1)
    return town


def _files_in(folder: Path) -> Town:
    names = "town.obj", "parcels.gpkg", "buildings.gpkg", "sales.gpkg", "census.gpkg", "population.csv"
    return Town(*(folder / name for name in names))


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
