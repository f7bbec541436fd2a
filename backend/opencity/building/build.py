"""From a source to a finished cloud."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import shapely

from opencity.building import areas, folder
from opencity.building.areas import Tile
from opencity.building.chunks import BuildChunks, Built, Job, method_module, on_this_machine
from opencity.building.drafts import Course, choose_course
from opencity.building.method import Recipe
from opencity.building.outline import write_outline
from opencity.building.stale import drop_stale_views
from opencity.cloud.manifest import MANIFEST, OUTLINE, Manifest, Origin, read_manifest, write_manifest
from opencity.cloud.source import cloud_fingerprint, hold_to_cloud, is_built_from
from opencity.cloud.view import is_photograph
from opencity.encoders.image import choose_device
from opencity.encoders.models import find_model
from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.io.addresses import is_url
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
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
    draft: bool
    """It says whether the cloud is still a draft."""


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
    draft: bool,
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
    kept = stored if stored and folder.is_carried_on(cloud, stored, overwrite) else None
    if kept and kept.method == method and recipe.settle:
        recipe = _as_recorded(recipe, kept)
    opened, built_from = _open(name, options, recipe.resolution, stored, overwrite, reporter)
    for warning in opened.warnings:
        reporter.warn(warning)
    wanted = area(opened)
    outlines = method_module("footprints").read(footprints, opened, method) if footprints else None
    if recipe.settle:
        recipe = replace(recipe, settings=recipe.settle(opened))
    manifest = _manifest(method, recipe, built_from, wanted, reporter)
    if kept:
        folder.check_same_recipe(cloud, kept, manifest)
    course = choose_course(cloud, stored, manifest, opened, draft, overwrite)
    if draft and not course.ends_as_draft:
        reporter.info("This area is built in full already, and stays so.")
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
        _announce(job, recipe, opened, tiles, course, reporter)
        with _workers(scheduler, job, opened, reporter) as build:
            if course.goes_draft_first(tiles):
                built = _draft_first(job, tiles, build, course.share, reporter)
            else:
                built = build(tiles, course.ends_as_draft, reporter)
        reporter.progress("Building", 1)
        return _finish(job, built)


def _as_recorded(recipe: Recipe, stored: Manifest) -> Recipe:
    """A cloud that is carried on keeps what it records, however the packaged settings have changed."""
    level_of_footprints = stored.footprints and method_module("footprints").LEVEL
    return replace(
        recipe,
        resolution=stored.source.resolution,
        settings=stored.settings,
        levels=[level for level in stored.levels if level != level_of_footprints],
        default_levels=stored.default_levels,
        combine=stored.combine,
        gap_metres=stored.gap_metres,
        settle=None,
    )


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


def _announce(
    job: Job, recipe: Recipe, source: Source, tiles: list[Tile], course: Course, reporter: Reporter
) -> None:
    """Say what lies ahead. The paper's method does so itself, once it has planned its views."""
    square_km = sum(tile.share for tile in tiles) / 1e6
    reporter.info(f"{source.format}, up to {square_km:,.3f} km². Chunks: {len(tiles):,}.")
    if course.ends_as_draft and job.manifest.footprints:
        reporter.info("The footprints are kept, and are encoded once the build is run without --draft.")
    if recipe.estimate and not (job.cloud / job.manifest.data / "views").exists():
        ahead = recipe.estimate(source, shapely.from_wkb(job.manifest.area))
        seconds = ahead.draft_seconds if course.ends_as_draft else ahead.seconds
        megabytes = ahead.megabytes * seconds / ahead.seconds
        reporter.info(f"About {seconds / 60:.1f} min on this CPU, and {megabytes:,.0f} MB.")
        if course.goes_draft_first(tiles):
            reporter.info(f"Its draft can be searched after about {ahead.draft_seconds / 60:.1f} min.")
        if (free := shutil.disk_usage(job.cloud).free / 1e6) < megabytes:
            cause = f"the cloud needs about {megabytes:,.0f} MB, and {free:,.0f} MB are free"
            raise OpenCityError(
                job.cloud, cause, "Free some space, or choose another disk or a smaller area."
            )


def _workers(
    scheduler: str | None, job: Job, source: Source, reporter: Reporter
) -> AbstractContextManager[BuildChunks]:
    if not scheduler:
        return on_this_machine(job, source, reporter)
    from opencity.building.cluster import on_cluster

    return on_cluster(scheduler, job)


def _draft_first(
    job: Job, tiles: list[Tile], build: BuildChunks, share: float, reporter: Reporter
) -> list[Built]:
    """Make the draft the cloud that readers get, and then build in full the chunks that need it."""
    drafting, finishing = reporter.split(share, 1 - share)
    built = build(tiles, True, drafting)
    left = [number for number, chunk in enumerate(built) if chunk.draft]
    if left and any(chunk.entry for chunk in built):
        write_manifest(job.cloud, _outlined(job, built))
        reporter.info(f"The draft is ready: {job.cloud.name} can be searched while the rest is built.")
    for number, chunk in zip(left, build([tiles[it] for it in left], False, finishing), strict=True):
        built[number] = replace(chunk, encoded=chunk.encoded + built[number].encoded)
    return built


def _outlined(job: Job, built: list[Built]) -> Manifest:
    """Write the outline of these chunks, and return their manifest."""
    entries = [chunk.entry for chunk in built if chunk.entry]
    if not entries:
        remedy = "Check the area against the preview that inspect makes."
        raise OpenCityError(job.manifest.source.path, "no view shows any surface in this area", remedy)
    views = {key for chunk in built for key in chunk.views}
    draft = any(chunk.draft for chunk in built)
    manifest = replace(job.manifest, chunks=entries, views=len(views), draft=draft)
    if manifest.footprints and not (draft and all(map(is_photograph, views))):
        manifest = replace(manifest, levels=[*manifest.levels, method_module("footprints").LEVEL])
    write_outline(job.cloud, manifest, [chunk.outline for chunk in built])
    return manifest


def _finish(job: Job, built: list[Built]) -> BuildResult:
    manifest = _outlined(job, built)
    folder.finish(job.cloud, manifest)
    encoded = sum(chunk.encoded for chunk in built)
    points = sum(entry.points for entry in manifest.chunks)
    square_km = round(sum(entry.square_metres for entry in manifest.chunks) / 1e6, 6)
    return BuildResult(
        job.cloud, job.cloud / OUTLINE, manifest.views, encoded, points, square_km, manifest.draft
    )
