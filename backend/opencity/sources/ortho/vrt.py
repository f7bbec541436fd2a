"""A VRT rewritten so that it names only files that were found on disk."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, tostring  # nosec B405

from defusedxml import ElementTree

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.ortho.gdal import check_raster, gdal_name, opened

REFERENCES = ("sourcefilename", "sourcedataset")
RECTANGLE = ("xOff", "yOff", "xSize", "ySize")
INNER_VRTS = limits.Limit(3, "VRTs inside one another", "Build one VRT straight from the tiles.")


@dataclass
class Vrt:
    xml: str = ""
    files: dict[Entry, None] = field(default_factory=dict)
    inner: dict[Entry, None] = field(default_factory=dict)
    """This holds the VRTs among its sources."""
    missing: dict[str, None] = field(default_factory=dict)
    covered: list[tuple[float, ...]] | None = None
    """It holds the column, row, width and height of each source. GDAL fills the rest with a black that counts
    as data.
    """


def is_vrt(file: Entry) -> bool:
    with limits.reading(file), file.open() as stream:
        return b"<VRTDataset" in stream.read(1024) or file.suffix == ".vrt"


def checked_vrt(file: Entry) -> Vrt:
    vrt = Vrt()
    root = _rewritten(file, vrt, Counter(), depth=1)
    vrt.xml = tostring(root, encoding="unicode")
    sources = [
        source for band in root.iterfind("VRTRasterBand") for source in band if source.tag.endswith("Source")
    ]
    places = [place for source in sources if (place := source.find("DstRect")) is not None]
    if places and len(places) == len(sources):
        with limits.reading(file), limits.decoding("a DstRect", KeyError, ValueError):
            vrt.covered = sorted({tuple(float(place.attrib[name]) for name in RECTANGLE) for place in places})
    return vrt


def _rewritten(file: Entry, vrt: Vrt, uses: Counter[Entry], depth: int) -> Element:
    INNER_VRTS.check(depth, file)
    uses[file] += 1
    limits.REPEATS.check(uses[file], file)
    with limits.reading(file):
        limits.JSON_BYTES.check(file.size, file)
        content = bytes(file.read())
        with limits.decoding("its XML", ValueError, LookupError):
            root = ElementTree.fromstring(content)
        if any(name.lower() in REFERENCES for element in root.iter() for name in element.attrib):
            raise limits.DamageError("it names a source in an attribute")
        if any(element.get("key", "").upper() == "OVERVIEW_FILE" for element in root.iter()):
            raise limits.DamageError("it names an outside file as its overviews")
        parents = {child: parent for parent in root.iter() for child in parent}
        for element in [each for each in parents if each.tag.lower() in REFERENCES]:
            source = _source(file, (element.text or "").strip())
            if source is None:
                vrt.missing[f"{element.text} (in {file.path.name})"] = None
                holder = parents.get(parents[element])
                if holder is None:
                    raise limits.DamageError(f"its source {element.text} is missing")
                if parents[element] in list(holder):
                    holder.remove(parents[element])
                continue
            element.attrib = {"relativeToVRT": "0"}
            element.text = _checked_name(source, vrt, uses, depth)
        with limits.decoding("its XML", RecursionError):
            tostring(root)
    return root


def _checked_name(source: Entry, vrt: Vrt, uses: Counter[Entry], depth: int) -> str:
    if source not in vrt.files:
        if is_vrt(source):
            vrt.inner[source] = None
            return tostring(_rewritten(source, vrt, uses, depth + 1), encoding="unicode")
        with opened(source) as dataset:
            check_raster(source, dataset)
        vrt.files[source] = None
    return gdal_name(source)


def _source(file: Entry, name: str) -> Entry | None:
    share = name.startswith(("\\\\", "//")) and Path(name).anchor.lower() != file.path.anchor.lower()
    if name.lower().startswith(("/vsi", "<")) or "://" in name or share:
        raise OpenCityError(
            file,
            f"refers to {name[:200]}, and no URL, server or virtual path is ever opened",
            "Build the VRT from files on disk, or choose their folder.",
        )
    if Path(name).is_absolute() and Entry(Path(name)).is_file():  # On a server only if the VRT is too.
        return Entry(Path(name))
    return file.find(name) or file.find(name.replace("\\", "/").rpartition("/")[2])
