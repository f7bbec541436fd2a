"""Fit the weights in `land_cover.json` to people's labels on FLAIR: `python -m benchmarks.cover_weights`.

Each cover's phrases start with equal weights, and are held near them. The fit is a logistic regression that
lets some labels be wrong, on the patches' clouds both with and without heights. FLAIR has much tall scrub and
few street trees, so people's points on Santa Monica's trees count too.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from benchmarks.truth import cover_labels, flair_patches, picture_cloud, street_tree_pictures, street_trees_on
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import softmax

import opencity
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.covers import CUES, cue_values, land_covers, phrase_vectors
from opencity.scoring.heights import Heights
from opencity.scoring.phrases import SHARPNESS

FILE = Path(opencity.__file__).parent / "options/data/land_cover.json"
_FIXED = {"low and smooth", "high and bumpy"}
"""These weights are set and not fitted, since FLAIR's heights are blurred, and show cliffs as tall."""
_EVERY = 5
_TREE = 2
_WRONG_LABELS = 0.15
_BALANCE = 0.3
"""A class's labels count for less by this power of their number."""
_HOLD_PHRASES = 0.075
_HOLD_CUES = 1e-3


def fitted(pictures: Sequence[Path]) -> dict[str, Any]:
    """The entries of `land_cover.json`, with the weights that fit these pictures."""
    covers = land_covers()
    samples = [_sample(picture, heights) for picture in pictures for heights in (False, True)]
    samples += [_tree_sample(picture) for picture in street_tree_pictures(to_fit=True)] * (len(pictures) // 8)
    products, cues, labels = map(np.concatenate, zip(*samples, strict=True))
    groups = np.split(products, np.cumsum([len(cover.phrases) for cover in covers])[:-1], axis=1)
    vectors = phrase_vectors(opencity.open_cloud(picture_cloud(pictures[0])), covers, Reporter())
    lengths = [np.linalg.norm(own.sum(axis=0)) for own in vectors]
    start = np.column_stack([own.sum(axis=1) / length for own, length in zip(groups, lengths, strict=True)])
    terms = []
    for number, (cover, own) in enumerate(zip(covers, groups, strict=True)):
        for phrase, values in zip(cover.phrases, (own - own.mean(axis=1, keepdims=True)).T, strict=True):
            terms.append((number, "phrases", phrase, values))
        for cue, weight in cover.cues.items():
            if cue in _FIXED:
                start[:, number] += weight * cues[:, CUES.index(cue)]
            else:
                terms.append((number, "cues", cue, cues[:, CUES.index(cue)]))
    owners, parts, keys, columns = zip(*terms, strict=True)
    hold = np.where(np.array(parts) == "phrases", _HOLD_PHRASES, _HOLD_CUES)
    weights = _regression(start, np.column_stack(columns), np.eye(len(covers))[list(owners)], hold, labels)
    entries = packaged("land_cover")["classes"]
    for number, part, key, weight in zip(owners, parts, keys, weights, strict=True):
        value = 1 + weight * lengths[number] if part == "phrases" else weight
        entries[covers[number].name][part][key] = round(float(value), 2)
    for entry in entries.values():
        phrases = entry["phrases"]
        # Rounding must not move the mean, which would shift the whole class.
        first = next(iter(phrases))
        phrases[first] = round(phrases[first] + len(phrases) - sum(phrases.values()), 2)
    return entries


def _sample(picture: Path, with_heights: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dot products with all phrases, the cues and the label, at some of a patch's points."""
    products, cues, xyz = (values[::_EVERY] for values in _at_points(picture, with_heights))
    with rasterio.open(picture) as source:
        rows, columns = np.clip(rasterio.transform.rowcol(source.transform, *xyz.T[:2]), 0, source.width - 1)
    labels = cover_labels(picture)[rows, columns]
    used = (labels >= 0) & np.isfinite(products[:, 0])
    return products[used], cues[used], labels[used]


def _tree_sample(picture: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same at the point that lies nearest to each tree of a square."""
    products, cues, xyz = _at_points(picture, with_heights=False)
    nearest = KDTree(xyz[:, :2]).query(street_trees_on(picture))[1]
    return products[nearest], cues[nearest], np.full(len(nearest), _TREE)


def _at_points(picture: Path, with_heights: bool) -> tuple[np.ndarray, ...]:
    cloud = opencity.open_cloud(picture_cloud(picture, with_heights))
    vectors = SHARPNESS * np.vstack(phrase_vectors(cloud, land_covers(), Reporter()))
    heights = Heights(cloud) if with_heights else None
    parts = [
        [values[chunk.top] for values in (chunk.similarities(vectors), cue_values(chunk, heights), chunk.xyz)]
        for chunk in cloud.chunks()
    ]
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _regression(
    start: np.ndarray, terms: np.ndarray, owners: np.ndarray, hold: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """The weights of `terms` (n, t), each of which is added to its owner's score in `start` (n, classes)."""
    shares = np.eye(start.shape[1])[labels]
    shares /= shares.sum(axis=0) ** _BALANCE
    shares /= shares.sum()
    start = start - start.mean(axis=1, keepdims=True)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        gain = values[0]
        weights = values[1:]
        scores = start + (terms * weights) @ owners
        right = softmax(gain * scores, axis=1)
        labelled = (1 - _WRONG_LABELS) * right + _WRONG_LABELS / start.shape[1]
        slope = -shares * (1 - _WRONG_LABELS) * right / labelled
        slope -= right * slope.sum(axis=1, keepdims=True)
        of_weights = gain * ((slope @ owners.T) * terms).sum(axis=0) + 2 * hold * weights
        total = -(shares * np.log(labelled)).sum() + hold @ weights**2
        return total, np.append((slope * scores).sum(), of_weights)

    return minimize(loss, np.append(1, np.zeros(len(hold))), jac=True, method="L-BFGS-B").x[1:]


def main() -> None:
    """Write the weights that fit all 16 patches."""
    entries = [
        f'    "{name}": {{\n'
        + ",\n".join(f'      "{key}": {json.dumps(value)}' for key, value in entry.items())
        + "\n    }"
        for name, entry in fitted(flair_patches(built_up=False)).items()
    ]
    FILE.write_text('{\n  "classes": {\n' + ",\n".join(entries) + "\n  }\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
