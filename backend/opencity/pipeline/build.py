"""`build`: a source becomes a cloud."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import shapely

from opencity.cloud.manifest import MANIFEST, Manifest, Origin, read_manifest
from opencity.cloud.reader import cloud_folder
from opencity.cloud.source import cloud_fingerprint, is_built_from
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.features.encoders import choose_device
from opencity.features.models import find_model
from opencity.outputs import PathLike
from opencity.pipeline import areas, folder
from opencity.pipeline.areas import Tile
from opencity.pipeline.chunks import Builder, Built, Job, method_module
from opencity.pipeline.estimate import estimate
from opencity.pipeline.machine import Allowance
from opencity.pipeline.method import Recipe
from opencity.pipeline.outline import write_outline
from opencity.pipeline.stale import drop_stale_views
from opencity.raster_file import RasterFile
from opencity.reporting import Reporter, TerminalReporter
from opencity.sources.model import Source, SourceOptions
from opencity.sources.opening import open_source
from opencity.sources.sharpness import check_sharpness
from opencity.sources.uniform import check_not_uniform

_DEFAULTS = defaults("build")


@dataclass(frozen=True)
class BuildResult:
    cloud: Path
    outline: Path
    views: int
    encoded: int
    """The views that this run encoded; the others were stored already."""
    points: int
    square_km: float


def build(
    source: PathLike,
    output: PathLike,
    *,
    crs: str | None = None,
    origin: tuple[float, float, float] | None = None,
    up: Literal["y", "z"] | None = None,
    surface: PathLike | None = None,
    output_crs: str | None = None,
    skip_missing: bool = False,
    bands: Sequence[int] | None = None,
    encoding: str | None = None,
    extent: Sequence[float] | None = None,
    extent_crs: str | None = None,
    area: PathLike | None = None,
    footprints: PathLike | None = None,
    chunk_size: float = _DEFAULTS["chunk_size"],
    model: str | None = None,
    method: str = _DEFAULTS["method"],
    device: str = _DEFAULTS["device"],
    scheduler: str | None = None,
    overwrite: bool = False,
    reporter: Reporter | None = None,
    **method_options: Any,
) -> BuildResult:
    """Turn a mesh, tileset or orthophoto into the cloud `output`, a folder.

    On an existing cloud the same call carries on, mends damage, or adds a new area. `method_options` are
    those of the paper's method, such as `views` and `sam_model`. docs/build.md describes every option.
    """
    reporter, cloud = reporter or TerminalReporter(), cloud_folder(output)
    recipe, chunk_size = _recipe(method, model, method_options), areas.check_chunk_size(chunk_size)
    folder.check_cloud_folder(cloud)
    if not scheduler:
        choose_device(device)
    options = SourceOptions(
        crs=crs,
        origin=origin,
        up=up,
        surface=str(RasterFile.of(surface)) if surface else None,
        output_crs=output_crs,
        skip_missing=skip_missing,
        bands=tuple(bands) if bands else None,
        encoding=encoding,
    )
    stored = read_manifest(cloud).source if not overwrite and (cloud / MANIFEST).exists() else None
    opened, built_from = _open(str(RasterFile.of(source)), options, recipe.resolution, stored, reporter)
    for warning in opened.warnings:
        reporter.warn(warning)
    wanted = areas.asked_area(opened, extent, extent_crs, area)
    outlines = method_module("footprints").read(footprints, opened, method) if footprints else None
    manifest = _manifest(method, recipe, built_from, wanted, reporter)
    with folder.locked(cloud):
        manifest = folder.begin(cloud, manifest, overwrite)
        if outlines is not None:
            manifest = replace(
                manifest, footprints=method_module("footprints").store(outlines, cloud / manifest.data)
            )
        job = Job(cloud, manifest, device)
        drop_stale_views(job, opened, reporter)
        tiles = areas.tiles(opened, shapely.from_wkb(manifest.area), chunk_size, manifest.footprints)
        _announce(job, opened, tiles, reporter)
        if scheduler:
            from opencity.pipeline.cluster import build_on_cluster

            built = build_on_cluster(scheduler, job, tiles, reporter)
        else:
            built = list(_build_here(job, tiles, opened, reporter))
        return _finish(job, built)


def _open(
    name: str, options: SourceOptions, resolution: float, stored: Origin | None, reporter: Reporter
) -> tuple[Source, Origin]:
    """A cloud that is carried on keeps its frame and its fingerprint. `stored` is that cloud's origin."""
    source = open_source(name, options, resolution, reporter)
    if stored and stored.options.output_crs == options.output_crs and is_built_from(stored, source, reporter):
        if stored.frame != source.frame:
            source = open_source(name, replace(options, output_crs=stored.frame), resolution, reporter)
        return source, Origin(name, options, resolution, stored.fingerprint, stored.frame)
    check_sharpness(source, source.texel())
    check_not_uniform(source)
    fingerprint = cloud_fingerprint(source, source.frame, reporter)
    return source, Origin(name, options, resolution, fingerprint, source.frame)


def _recipe(method: str, model: str | None, options: dict[str, Any]) -> Recipe:
    if method not in _DEFAULTS["methods"]:
        raise OpenCityError(
            "--method", f"{method!r} is unknown", f"Choose {' or '.join(_DEFAULTS['methods'])}."
        )
    return method_module(method).recipe(
        model, **{key: value for key, value in options.items() if value is not None}
    )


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


def _announce(job: Job, source: Source, tiles: list[Tile], reporter: Reporter) -> None:
    """Say what lies ahead. The paper's method does so itself, once it has planned its views."""
    square_km = sum(tile.share for tile in tiles) / 1e6
    reporter.info(f"{source.format}, up to {square_km:,.3f} km². Chunks: {len(tiles):,}.")
    if job.manifest.method == "fast" and not (job.cloud / job.manifest.data / "views").exists():
        ahead = estimate(source, shapely.from_wkb(job.manifest.area))
        reporter.info(f"About {ahead.seconds / 60:.1f} min on this processor, and {ahead.megabytes:,.0f} MB.")
        if (free := shutil.disk_usage(job.cloud).free / 1e6) < ahead.megabytes:
            cause = f"the cloud needs about {ahead.megabytes:,.0f} MB, and {free:,.0f} MB are free"
            raise OpenCityError(
                job.cloud, cause, "Free some space, or choose another disk or a smaller area."
            )


def _build_here(job: Job, tiles: list[Tile], source: Source, reporter: Reporter) -> Iterator[Built]:
    total, before = sum(tile.work for tile in tiles), 0.0

    def progress(fraction: float) -> None:
        reporter.progress("Building", min((before + fraction * tile.work) / total, 0.999))

    with closing(Builder(job, source, Allowance.of_this_machine(), reporter)) as builder:
        for tile in tiles:
            yield builder.build(tile, progress)
            before += tile.work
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
    encoded, points = sum(chunk.encoded for chunk in built), sum(entry.points for entry in entries)
    square_km = round(sum(entry.square_metres for entry in entries) / 1e6, 6)
    return BuildResult(job.cloud, outline, manifest.views, encoded, points, square_km)
