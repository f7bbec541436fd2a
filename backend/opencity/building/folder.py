"""Taking charge of a cloud's folder: one build at a time, and no mixing with what another recipe made."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import shapely
from filelock import FileLock, Timeout

from opencity.cloud.manifest import MANIFEST, OUTLINE, Manifest, digest, read_manifest, write_manifest
from opencity.errors import OpenCityError
from opencity.io.outputs import SCRATCH_PREFIX, check_folder
from opencity.io.windows_paths import check_path

_LOCK = "build.lock"
_DATA = re.compile(r"data-[0-9a-f]{12}")
_INNER_LENGTH = 90
"""A view's path, in its scratch folder, is up to this many characters longer than the cloud's."""


def check_cloud_folder(cloud: Path) -> None:
    """Fail unless `cloud` is new, empty or a cloud, and can be written."""
    check_path(cloud, _INNER_LENGTH)
    if cloud.is_file():
        raise OpenCityError(cloud, "this is a file, and a cloud is a folder", "Choose another name.")
    if cloud.is_dir() and not (cloud / MANIFEST).exists() and not all(map(_is_ours, cloud.iterdir())):
        remedy = f"Name a new folder, such as {cloud / 'city.opencity'}."
        raise OpenCityError(cloud, "this folder holds other files, and is not a cloud", remedy)
    check_folder(cloud.parent if not cloud.exists() else cloud, cloud)


@contextmanager
def locked(cloud: Path) -> Iterator[None]:
    """The operating system holds the lock, and lets go when the process ends, however it ends."""
    check_folder(cloud, cloud)
    try:
        held = FileLock(cloud / _LOCK).acquire(timeout=0)
    except Timeout as error:
        remedy = "Wait for it to end, or cancel it."
        raise OpenCityError(cloud, "another build is writing to this cloud", remedy) from error
    with held:
        yield


def is_carried_on(cloud: Path, stored: Manifest, overwrite: bool) -> bool:
    """Return whether the folder holds work that a build must go on from."""
    return not overwrite and bool(stored.chunks or any(cloud.glob("data-*/views/*/*.npz")))


def covers(stored: Manifest, wanted: Manifest) -> bool:
    """Return whether the `stored` cloud has the recipe of the `wanted` one, and all its area."""
    return stored.recipe() == wanted.recipe() and united(stored.area, wanted.area) == stored.area


def begin(cloud: Path, wanted: Manifest, overwrite: bool) -> Manifest:
    """Return the manifest to build towards, with the area that the cloud has already added to its own.

    A finished cloud stays as it is, and usable, until a draft or `finish` replaces its manifest.
    """
    wanted = replace(wanted, data=f"data-{digest(wanted.recipe())}")
    stored = read_manifest(cloud) if (cloud / MANIFEST).exists() else None
    if stored and is_carried_on(cloud, stored, overwrite):
        check_same_recipe(cloud, stored, wanted)
        wanted = replace(wanted, area=united(stored.area, wanted.area) if stored.chunks else wanted.area)
        wanted = replace(
            wanted, footprints=wanted.footprints or (stored.footprints if stored.chunks else None)
        )
    if not (stored and stored.chunks):
        write_manifest(cloud, wanted)
    return wanted


def finish(cloud: Path, manifest: Manifest) -> None:
    """Make the cloud whole in one step, then clear away what earlier builds of it left."""
    write_manifest(cloud, manifest)
    for folder in cloud.iterdir():
        if _DATA.fullmatch(folder.name) and folder.name != manifest.data:
            shutil.rmtree(folder, ignore_errors=True)
    for scratch in list(cloud.rglob(f"{SCRATCH_PREFIX}*")):
        shutil.rmtree(scratch, ignore_errors=True)
    for lock in list((cloud / manifest.data).glob("views/*/*.lock")):
        with suppress(OSError):
            lock.unlink()
    current = {manifest.chunk_path(cloud, entry.name) for entry in manifest.chunks}
    for path in set((cloud / manifest.data / "chunks").glob("*.npz")) - current:
        with suppress(OSError):  # On Windows a reader may have it open. The next build then removes it.
            path.unlink()


def _is_ours(path: Path) -> bool:
    return (
        path.name in (_LOCK, OUTLINE)
        or path.name.startswith(SCRATCH_PREFIX)
        or bool(_DATA.fullmatch(path.name))
    )


def check_same_recipe(cloud: Path, stored: Manifest, wanted: Manifest) -> None:
    """Refuse to mix the views of two recipes."""
    old = stored.recipe()
    new = wanted.recipe()
    changed = [it for it in old | new if old.get(it) != new.get(it)]
    if "method" in changed:
        changed = ["method"]
    elif set(changed) & set(vars(wanted.source.options)):  # They change the source's fingerprint too.
        changed = [it for it in changed if it != "source"]
    if changed:
        raise OpenCityError(
            cloud,
            f"this cloud was built with another {' and '.join(name.replace('_', ' ') for name in changed)}",
            "Choose a new name, or replace the cloud with --overwrite.",
        )


def united(stored: str | None, wanted: str | None) -> str | None:
    """Return the union of two areas as WKB. None stands for everything."""
    if stored is None or wanted is None:
        return None
    old, new = shapely.from_wkb([stored, wanted])
    return stored if old.covers(new) else (old | new).wkb_hex
