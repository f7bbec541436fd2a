"""Views that an earlier release encoded with blanks in them, as if those were image."""

from opencity.building.chunks import Job
from opencity.cloud.view import load_geometry
from opencity.io.arrays import is_whole
from opencity.io.outputs import write_text, writing
from opencity.reporting import Reporter
from opencity.sources.model import Source
from opencity.views.scene import Scene

_MARK = "blanks-left-out"


def drop_stale_views(job: Job, source: Source, reporter: Reporter) -> None:
    """Delete those views, once for each cloud.

    The build then encodes them again, as it repairs any damage.
    """
    data = job.cloud / job.manifest.data
    if (data / _MARK).exists() or source.sites:  # No release that read URLs had this fault.
        return
    views = [path for path in sorted(data.glob("views/*/*.npz")) if is_whole(path)]
    scene = Scene(source)
    seen = {path: scene.parts_before(load_geometry(path).camera) for path in views}
    parts = sorted({part for numbers in seen.values() for part in numbers})
    blank = {part for part in parts if source.parts[part].has_blanks()}  # type: ignore[attr-defined]
    # A fill value spoils the stretch of a whole orthophoto, also far from the collar.
    stale = [path for path in views if blank and (source.flat or blank.intersection(seen[path]))]
    if stale:
        reporter.info(f"{len(stale):,} stored views took blank areas for image, and are encoded again.")
    with writing(data):
        for path in stale:
            path.unlink()
        data.mkdir(exist_ok=True)
    write_text(data / _MARK, "")
