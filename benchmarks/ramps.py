"""How bright the style of `score` makes things that are there, and things that are not.

The leads in `models.json` were chosen on other scenes and with other absent things: Wuhan, Kampala a, Austin
and the mosaics in `things/`, in English, German, French and Chinese. The allowance for common things was
added after a look at the scenes here, in English and Dutch.
"""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from benchmarks.measure import scene_cloud, table
from benchmarks.truth import flair_patches, labels_of, picture_cloud

import opencity
from opencity.reporting import Reporter

WORDS = {
    "en": ("building", "tree", "swimming pool", "lighthouse", "iceberg", "roller coaster", "submarine"),
    "es": ("edificio", "árbol", "piscina", "faro", "iceberg", "montaña rusa", "submarino"),
    "nl": ("gebouw", "boom", "zwembad", "vuurtoren", "ijsberg", "achtbaan", "onderzeeër"),
    "ja": ("建物", "木", "プール", "灯台", "氷山", "ジェットコースター", "潜水艦"),
}
"""The first three are in some scenes, and the others in none."""
FLAIR_LABELS = [1], [6, 7], [13]
LEAST_PIXELS = 500
"""This is 20 m² of FLAIR."""
BRIGHTEST_CELLS = 10


def brightness(cloud: Path, phrases: Sequence[str], language: str) -> np.ndarray:
    """Return each cell's place on the ramp, from 0 to 1, in rising order."""
    raster = opencity.open_cloud(cloud).score(phrases, language=language, reporter=Reporter())
    (renderer,) = ElementTree.fromstring(raster.style()).iter("rasterrenderer")
    ends = [float(renderer.attrib[end]) for end in ("classificationMin", "classificationMax")]
    scores = raster.read("score")
    return np.sort(np.interp(scores[np.isfinite(scores)], ends, [0, 1]))


def scenes() -> dict[Path, list[int]]:
    """Return each cloud, with the numbers of the words that it is known to show."""
    shown = {scene_cloud("quito"): [0, 1], scene_cloud("kampala-b"): [0, 1]}
    for picture in flair_patches(built_up=True):
        pixels = [np.isin(labels_of(picture), labels).sum() for labels in FLAIR_LABELS]
        shown[picture_cloud(picture)] = [word for word, count in enumerate(pixels) if count >= LEAST_PIXELS]
    return shown


def summary(maps: Sequence[np.ndarray]) -> list[object]:
    peaks = np.array([cells[-BRIGHTEST_CELLS] for cells in maps])
    bright = np.mean([(cells > 0.5).mean() for cells in maps])
    spread = f"{np.median(peaks):.2f} ({peaks.min():.2f} to {peaks.max():.2f})"
    return [len(maps), spread, int((peaks > 0.5).sum()), f"{bright:.2%}"]


def main() -> None:
    shown = scenes()
    rows: list[list[object]] = [["Phrases", "Maps", "Brightest 10 m²", "Maps above 0.5", "Area above 0.5"]]
    for language, words in WORDS.items():
        present = [brightness(cloud, [words[it]], language) for cloud, own in shown.items() for it in own]
        absent = [brightness(cloud, [word], language) for cloud in shown for word in words[3:]]
        rows += [[f"{language}, there", *summary(present)], [f"{language}, absent", *summary(absent)]]
    words = WORDS["en"]
    mixed = [brightness(cloud, [words[it], words[3]], "en") for cloud, own in shown.items() for it in own]
    absent = [brightness(cloud, pair, "en") for cloud in shown for pair in (words[3:5], words[5:])]
    table([*rows, ["Two, one there", *summary(mixed)], ["Two, both absent", *summary(absent)]])


if __name__ == "__main__":
    main()
