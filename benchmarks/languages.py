"""Phrases in each language, with and without `--language`, and English phrases under that language.

The captions were chosen on Wuhan, so these figures come from Quito and FLAIR.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from benchmarks.measure import scene_cloud, scratch, table
from benchmarks.truth import FLAIR_CLASSES, at_points, auc, flair_patches, labels_of, on_pixels, picture_cloud

import opencity
from opencity.reporting import Reporter

THINGS = "building", "road", "grass", "tree"
WORDS = {
    "en": THINGS,
    "nl": ("gebouw", "weg", "gras", "boom"),
    "de": ("Gebäude", "Straße", "Gras", "Baum"),
    "fr": ("bâtiment", "route", "herbe", "arbre"),
    "es": ("edificio", "calle", "césped", "árbol"),
    "it": ("edificio", "strada", "prato", "albero"),
    "pt": ("prédio", "rua", "grama", "árvore"),
    "pl": ("budynek", "droga", "trawa", "drzewo"),
    "cs": ("budova", "silnice", "tráva", "strom"),
    "sv": ("byggnad", "väg", "gräs", "träd"),
    "da": ("bygning", "vej", "græs", "træ"),
    "nb": ("bygning", "vei", "gress", "tre"),
    "fi": ("rakennus", "tie", "nurmikko", "puu"),
    "ru": ("здание", "дорога", "трава", "дерево"),
    "uk": ("будівля", "дорога", "трава", "дерево"),
    "zh": ("建筑", "道路", "草地", "树"),
    "ja": ("建物", "道路", "芝生", "木"),
}
LEAST_SHARE = 0.03


def scored(cloud: Path, prompt: str, language: str, folder: Path) -> Path:
    return opencity.score(cloud, folder / "score.tif", prompt, language=language, reporter=Reporter()).raster


def accuracy(thing: str, prompt: str, language: str, folder: Path) -> float:
    """Return ROC-AUC at Quito's points, or for trees, which are few there, on FLAIR's built-up patches."""
    if thing != "tree":
        return at_points(scored(scene_cloud("quito"), prompt, language, folder), "quito", [thing])
    found = []
    for picture in flair_patches(built_up=True):
        truth = np.isin(labels_of(picture), FLAIR_CLASSES[thing])
        if truth.mean() > LEAST_SHARE:
            raster = scored(picture_cloud(picture), prompt, language, folder)
            found.append(auc(on_pixels(raster, picture), truth))
    return float(np.mean(found))


def summary(words: Sequence[str], language: str, folder: Path) -> str:
    found = [accuracy(thing, word, language, folder) for thing, word in zip(THINGS, words, strict=True)]
    return f"{np.mean(found):.3f} ({min(found):.2f})"


def main() -> None:
    rows = [["Mean ROC-AUC (lowest)", "Own words, as English", "Own words", "English words"]]
    with scratch() as folder:
        for code, words in WORDS.items():
            cases = (words, "en"), (words, code), (THINGS, code)
            rows.append([code, *(summary(*case, Path(folder)) for case in cases)])
    table(rows)


if __name__ == "__main__":
    main()
