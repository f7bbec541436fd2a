"""From a source to a finished cloud."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import shapely

from opencity.building import areas, folder
from opencity.building.areas import Tile
from opencity.building.chunks import Builder, Built, Job, method_module
from opencity.building.method import Recipe
from opencity.building.outline import write_outline
from opencity.building.stale import drop_stale_views
from opencity.cloud.manifest import MANIFEST, Manifest, Origin, read_manifest
from opencity.cloud.source import cloud_fingerprint, hold_to_cloud, is_built_from
from opencity.encoders.image import choose_device
from opencity.encoders.models import find_model
from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.io.addresses import is_url
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.resources import Resources
from opencity.sources.fingerprint import digest
from opencity.sources.model import AreaInFrame, Source, SourceOptions
from opencity.sources.sharpness import check_sharpness
from opencity.views.blanks import check_not_uniform, open_source


@dataclass(frozen=True)
class BuildResult:
    cloud: Path
    outline: Path
    views: int
    encoded: int
    """It counts the views that this run encoded; the others were stored already."""
    points: int
    square_km: float


def build_cloud(
    name: str,
    cloud: Path,
    options: SourceOptions,
    method: str,
    recipe: Recipe,
    *,
    area: Callable[[Source], shapely.Geometry | None],
    footprints: PathLike | None,
    chunk_size: float,
    device: str,
    scheduler: str | None,
    overwrite: bool,
    reporter: Reporter,
) -> BuildResult:
    """Build, resume or repair `cloud` from the source `name`. `area` chooses the part of it to build."""
    folder.check_cloud_folder(cloud)
    if not scheduler:
        choose_device(device)
    if is_url(name) and options.near is None:
        reporter.info("With no --extent or --area, the whole source is fetched.")
    stored = read_manifest(cloud) if (cloud / MANIFEST).exists() else None
    opened, built_from = _open(name, options, recipe.resolution, stored, overwrite, reporter)
    for warning in opened.warnings:
        reporter.warn(warning)
    wanted = area(opened)
    outlines = method_module("footprints").read(footprints, opened, method) if footprints else None
    manifest = _manifest(method, recipe, built_from, wanted, reporter)
    with folder.locked(cloud):
        manifest = folder.begin(cloud, manifest, overwrite)
        if outlines is not None:
            manifest = replace(
                manifest, footprints=method_module("footprints").store(outlines, cloud / manifest.data)
            )
        job = Job(cloud, manifest.at(cloud), device)
        hold_to_cloud(opened, job.manifest.source, grows=True)
        drop_stale_views(job, opened, reporter)
        tiles = areas.tiles(opened, shapely.from_wkb(manifest.area), chunk_size, manifest.footprints)
        _announce(job, recipe, opened, tiles, reporter)
        if scheduler:
            from opencity.building.cluster import build_on_cluster

            built = build_on_cluster(scheduler, job, tiles, reporter)
        else:
            built = list(_build_here(job, tiles, opened, reporter))
        return _finish(job, built)


def _open(
    name: str,
    options: SourceOptions,
    resolution: float,
    earlier: Manifest | None,
    overwrite: bool,
    reporter: Reporter,
) -> tuple[Source, Origin]:
    """A cloud that is carried on keeps its frame and its fingerprint. `earlier` is what the folder holds."""
    stored = earlier.source if earlier and not overwrite else None
    near = _with_built(options.near, earlier) if earlier and stored and earlier.chunks else options.near
    options = replace(options, near=None)
    source = open_source(name, replace(options, near=near), resolution, reporter)
    if stored and stored.options.output_crs == options.output_crs and is_built_from(stored, source, reporter):
        if stored.frame != source.frame:
            source = open_source(
                name, replace(options, near=near, output_crs=stored.frame), resolution, reporter
            )
        return source, Origin(name, options, resolution, stored.fingerprint, stored.frame)
    check_sharpness(source, source.texel())
    check_not_uniform(_within(source, near) if source.sites else source)
    fingerprint = cloud_fingerprint(source, source.frame, reporter)
    if source.sites:
        # A tile that is not fetched yet may have changed, so a new build shares no view with the last.
        fingerprint = digest(
            [fingerprint, [site.version() for site in source.sites], earlier and earlier.data]
        )
    return source, Origin(name, options, resolution, fingerprint, source.frame)


def _with_built(near: AreaInFrame | None, earlier: Manifest) -> AreaInFrame | None:
    """A finished cloud keeps its area, which may need repair, so that is fetched with the new one."""

    def both(frame: Frame) -> shapely.Geometry | None:
        wanted = near(frame) if near else None
        if wanted is None or frame != earlier.frame:
            return wanted
        return shapely.from_wkb(folder.united(earlier.area, wanted.wkb_hex))

    return both if near else None


def _within(source: Source, near: AreaInFrame | None) -> Source:
    """Return the source with only those parts that meet the area, if any do."""
    area = near(source.frame) if near else None
    meets = shapely.intersects(area, areas.part_boxes(source))
    return replace(source, parts=list(compress(source.parts, meets)) or source.parts)


def _manifest(method: str, recipe: Recipe, origin: Origin, area: Any, reporter: Reporter) -> Manifest:
    return Manifest(
        method,
        find_model(recipe.model, reporter)[0],
        origin,
        origin.frame,
        recipe.settings,
        recipe.levels,
        recipe.default_levels,
        recipe.combine,
        recipe.gap_metres,
        area=None if area is None else area.wkb_hex,
    )


def _announce(job: Job, recipe: Recipe, source: Source, tiles: list[Tile], reporter: Reporter) -> None:
    """Say what lies ahead. The paper's method does so itself, once it has planned its views."""
    square_km = sum(tile.share for tile in tiles) / 1e6
    reporter.info(f"{source.format}, up to {square_km:,.3f} km². Chunks: {len(tiles):,}.")
    if recipe.estimate and not (job.cloud / job.manifest.data / "views").exists():
        ahead = recipe.estimate(source, shapely.from_wkb(job.manifest.area))
        reporter.info(f"About {ahead.seconds / 60:.1f} min on this CPU, and {ahead.megabytes:,.0f} MB.")
        if (free := shutil.disk_usage(job.cloud).free / 1e6) < ahead.megabytes:
            cause = f"the cloud needs about {ahead.megabytes:,.0f} MB, and {free:,.0f} MB are free"
            raise OpenCityError(
                job.cloud, cause, "Free some space, or choose another disk or a smaller area."
            )


def _build_here(job: Job, tiles: list[Tile], source: Source, reporter: Reporter) -> Iterator[Built]:
    with closing(Builder(job, source, Resources.of_this_machine(), reporter)) as builder:
        for tile, stage in zip(tiles, reporter.split(*(tile.work for tile in tiles)), strict=True):
            yield builder.build(tile, stage)
    reporter.progress("Building", 1)


def _finish(job: Job, built: list[Built]) -> BuildResult:
    entries = [chunk.entry for chunk in built if chunk.entry]
    if not entries:
        remedy = "Check the area against the preview that inspect makes."
        raise OpenCityError(job.manifest.source.path, "no view shows any surface in this area", remedy)
    manifest = replace(
        job.manifest, chunks=entries, views=len({key for chunk in built for key in chunk.views})
    )
    if manifest.footprints:
        manifest = replace(manifest, levels=[*manifest.levels, method_module("footprints").LEVEL])
    outline = write_outline(job.cloud, manifest, [chunk.outline for chunk in built])
    folder.finish(job.cloud, manifest)
    encoded = sum(chunk.encoded for chunk in built)
    points = sum(entry.points for entry in entries)
    square_km = round(sum(entry.square_metres for entry in entries) / 1e6, 6)
    return BuildResult(job.cloud, outline, manifest.views, encoded, points, square_km)
