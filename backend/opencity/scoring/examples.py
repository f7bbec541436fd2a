"""How much an embedding resembles examples.

All embeddings of a city share one large component, "a city from the air". So places are compared by how they
depart from the scene's mean: by the cosine between two departures. It is taken in the few directions in which
the scene varies most, plus those of the examples, so a chunk is asked for a few dot products as for a phrase.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import linalg, sparse

from opencity.cloud.chunk import Chunk
from opencity.cloud.embeddings import unit_length
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.reporting import Reporter
from opencity.resources import one_blas_thread
from opencity.scoring.cells import CellMeans
from opencity.scoring.correction import Scene
from opencity.scoring.photos import encode_photos, read_photo
from opencity.scoring.places import Places, check_seen, checked_shapes
from opencity.scoring.rasters import ranking_raster

_POINTS_READ = 2_000_000
_SAMPLE = 2000
_SCRAMBLE = np.array([73_856_093, 19_349_663, 83_492_791])
"""This holds the primes of a spatial hash (Teschner et al., 2003)."""
MOST_PHOTOS = 100
_NAMED_IN_TITLE = 3
_SCENE_DIRECTIONS = 12
_MOST_KINDS = 12
_ANY = 5
"""It says how sharply the nearest of several examples outweighs the others."""
_RATHER = 15
"""It says how sharply a place falls once a counter-example is nearer than every example."""


@dataclass(frozen=True)
class ExampleEmbeddings:
    """Embeddings (n, dimensions), of places in the cloud and of photos."""

    places: np.ndarray
    photos: np.ndarray

    def departures(self, mean: np.ndarray) -> np.ndarray:
        """Return unit rows.

        A photo's embedding has a length of its own, so it loses all that lies along the mean.
        """
        along = unit_length(mean)
        return _kinds(
            unit_length(np.vstack([self.places - mean, self.photos - np.outer(self.photos @ along, along)]))
        )


@dataclass(frozen=True)
class ExampleQuery:
    vectors: np.ndarray
    """It holds (k, dimensions) orthonormal: the embeddings' dot products with these go into `scores`."""
    _mean: np.ndarray
    _like: np.ndarray
    _unlike: np.ndarray

    @staticmethod
    def of(like: ExampleEmbeddings, unlike: ExampleEmbeddings, sample: np.ndarray) -> "ExampleQuery":
        """`sample` (n, dimensions) holds the embeddings of ordinary points."""
        mean = sample.mean(axis=0)
        ordinary = sample - mean
        sides = [like.departures(mean), unlike.departures(mean)]
        largest = max(len(mean) - _SCENE_DIRECTIONS, 0), len(mean) - 1
        directions = linalg.eigh(ordinary.T @ ordinary, subset_by_index=largest)[1]
        vectors = np.linalg.qr(np.hstack([directions, *(side.T for side in sides)]))[0].T
        # No place matches a photo as well as it matches itself, so each example's best match counts as 1.
        known = unit_length((np.vstack([sample, like.places, unlike.places]) - mean) @ vectors.T)
        inside = [vectors @ side.T for side in sides]
        return ExampleQuery(
            vectors, vectors @ mean, *(it / (known @ it).max(axis=0).clip(0.01) for it in inside)
        )

    def scores(self, similarities: np.ndarray) -> np.ndarray:
        """Return (n,) from dot products (n, k): about 1 for an example, 0 for the unrelated, less for
        opposites.
        """
        departures = unit_length(similarities - self._mean)
        like = _nearest(departures @ self._like)
        if not self._unlike.size:
            return like
        rather = (1 + np.tanh(_RATHER * (like - _nearest(departures @ self._unlike)) / 2)) / 2
        return np.minimum(like, like * rather)


def _nearest(cosines: np.ndarray) -> np.ndarray:
    """Return a soft maximum over the examples: they may be of several kinds, and those of one kind average
    out.
    """
    highest = cosines.max(axis=1, keepdims=True)
    weights = np.exp(_ANY * (cosines - highest))
    return (weights * cosines).sum(axis=1) / weights.sum(axis=1)


def _kinds(rows: np.ndarray) -> np.ndarray:
    """Return a few unit rows that stand for many: spherical k-means, from seeds that lie far apart."""
    if len(rows) <= _MOST_KINDS:
        return rows
    kinds = unit_length(rows.mean(axis=0, keepdims=True))
    while len(kinds) < _MOST_KINDS:
        kinds = np.vstack([kinds, rows[(rows @ kinds.T).max(axis=1).argmin()]])
    for _ in range(10):
        nearest = (rows @ kinds.T).argmax(axis=1)
        kinds = unit_length((nearest == np.unique(nearest)[:, None]).astype(rows.dtype) @ rows)
    return kinds


@dataclass(frozen=True)
class Examples:
    """The places and photos that a user gives, either as examples or as counter-examples."""

    places: Sequence[Places]
    photos: Sequence[PathLike]

    @property
    def names(self) -> list[str]:
        counted = [
            it.title if len(it.shapes) == 1 else f"{len(it.shapes):,} of {it.title}" for it in self.places
        ]
        return [*counted, *(Path(photo).name for photo in self.photos)]


def similarity_raster(
    cloud: StoredCloud,
    like: Examples,
    unlike: Examples,
    pooling: Pooling,
    cell_size: float,
    reporter: Reporter,
) -> Raster:
    """Return a raster that ranks places by their similarity to the examples."""
    if not like.names:
        raise OpenCityError("similar", "no example was given", "Give a place, some features or a photo.")
    if (count := max(len(like.photos), len(unlike.photos))) > MOST_PHOTOS:
        raise OpenCityError("--photo", f"there are {count:,} photos", f"Give at most {MOST_PHOTOS}.")
    levels = pooling.levels
    photos = [read_photo(file, cloud.manifest.model.pixels) for file in (*like.photos, *unlike.photos)]
    of_places = [_place_embeddings(side.places, cloud, pooling, reporter) for side in (like, unlike)]
    of_photos = np.split(encode_photos(photos, cloud.manifest, levels, reporter), [len(like.photos)])
    wanted, unwanted = map(ExampleEmbeddings, of_places, of_photos)
    with one_blas_thread():
        query = ExampleQuery.of(wanted, unwanted, background_sample(cloud, pooling))

    def scores(chunk: Chunk) -> np.ndarray:
        return query.scores(_mean_products(cloud, chunk, query.vectors, levels))

    tags = _tags(like.names, unlike.names) | {"LEVELS": str(levels)}
    return ranking_raster(CellMeans(cloud, scores, 1, cell_size, pooling.surfaces), tags, reporter)


def _place_embeddings(
    side: Sequence[Places], cloud: StoredCloud, pooling: Pooling, reporter: Reporter
) -> np.ndarray:
    """Return (places, dimensions) for the places that the cloud has seen."""
    shapes = checked_shapes(side)
    embeddings = pooling.embeddings(cloud, shapes, Reporter())
    seen = np.isfinite(embeddings[:, 0])
    check_seen(side, seen, cloud, pooling.surfaces, reporter)
    return embeddings[seen]


def scene_of(cloud: StoredCloud, pooling: Pooling) -> Scene:
    """Return ordinary points on the pooling's surfaces, which the cloud keeps for the next example."""
    key = "scene", tuple(pooling.levels), pooling.surfaces
    return cloud.memory.lasting(key, lambda: Scene(_sampled(cloud, pooling)))


def background_sample(cloud: StoredCloud, pooling: Pooling) -> np.ndarray:
    """Return (n, dimensions), of points on the pooling's surfaces."""
    return scene_of(cloud, pooling).sample


def _sampled(cloud: StoredCloud, pooling: Pooling) -> np.ndarray:
    """A large cloud is read only in some random chunks.
    A point's position alone decides whether it is drawn, so a small cloud's sample is the same in any chunks.
    """
    keys = np.empty(0)
    embeddings = np.empty((0, cloud.dimensions), np.float32)
    read = 0
    for chunk in cloud.shuffled_chunks():
        usable = np.flatnonzero(pooling.usable(chunk))
        own = (chunk.positions[usable] * 100).round().astype(np.int64) @ _SCRAMBLE % (2**31 - 1)
        first = np.argsort(np.concatenate([keys, own]))[:_SAMPLE]
        old = first[first < len(keys)]
        new = first[first >= len(keys)] - len(keys)
        keys = np.concatenate([keys[old], own[new]])
        embeddings = np.concatenate([embeddings[old], _embeddings_of(chunk, usable[new], pooling.levels)])
        read += len(chunk)
        if read >= _POINTS_READ and len(keys) == _SAMPLE:
            break
    if len(embeddings) < 2:
        raise cloud.no_values(pooling.surfaces)
    return embeddings


def _embeddings_of(chunk: Chunk, points: np.ndarray, levels: Sequence[int]) -> np.ndarray:
    one_each = np.ones(len(points), np.float32), points, np.arange(len(points) + 1)
    return chunk.pooled(sparse.csr_array(one_each, (len(points), len(chunk))), levels)


def _mean_products(
    cloud: StoredCloud, chunk: Chunk, vectors: np.ndarray, levels: Sequence[int]
) -> np.ndarray:
    """Return the dot products, averaged over the levels, as the examples are.

    The paper's maximum has a meaning only for phrases.
    """
    if cloud.manifest.combine == "mean":
        return chunk.similarities(vectors, levels)
    by_level = np.ma.masked_invalid([chunk.similarities(vectors, [level]) for level in levels])
    return by_level.mean(axis=0).filled(np.nan)


def _tags(like: Sequence[str], unlike: Sequence[str]) -> dict[str, str]:
    def brief(names: Sequence[str]) -> str:
        return "; ".join(names) if len(names) <= _NAMED_IN_TITLE else f"{names[0]} and {len(names) - 1} more"

    title = f"Like {brief(like)}" + (f" (not {brief(unlike)})" if unlike else "")
    examples = {"POSITIVE": like, "NEGATIVE": unlike}
    return {"TITLE": title} | {tag: json.dumps(names, ensure_ascii=False) for tag, names in examples.items()}
