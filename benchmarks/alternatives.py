"""The default against a sliding window, and against storing features whole."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import open_clip
import rasterio
import torch
from benchmarks import truth
from benchmarks.headline import pixel_auc
from benchmarks.measure import megabytes, plain_pass, run_sections, scratch, table
from PIL import Image

import opencity
from opencity.cloud.embeddings import Embeddings
from opencity.encoders.models import default_model, find_model
from opencity.encoders.networks import load_network
from opencity.encoders.text import embed_prompts
from opencity.reporting import Reporter
from opencity.scoring.phrases import wordings
from opencity.scoring.query import Query

_QUERY = {"preset": "building"}
_WINDOWS_IN_STRIDES = 1, 2


def window() -> None:
    """open_clip on a grid of windows, given the time that our build of the same picture takes.

    It gets our wording of the prompts, bicubic interpolation, and the better of two window sizes.
    """
    model, folder = find_model(default_model(), Reporter())
    network = load_network(folder)
    query = Query.of(**_QUERY)
    vectors = np.stack(
        [embed_prompts(model, wordings(text)).mean(axis=0) for text in [*query.positive, *query.negative]]
    )
    rows: list[list[Any]] = [["Scene", "Windows", "Sliding window", "Ours"]]
    for name, pictures in truth.building_sets().items():
        count = _build_seconds(pictures[0]) / plain_pass()
        found = []
        for strides in _WINDOWS_IN_STRIDES:
            maps = [_slide(network, query, vectors, picture, count, strides) for picture in pictures]
            found.append(truth.pooled_auc(maps, pictures, "building"))
        rows.append([name, round(count * len(pictures)), max(found), pixel_auc(pictures, "building", _QUERY)])
    table([*rows, ["Mean", "", *(statistics.mean(row[column] for row in rows[1:]) for column in (2, 3))]])


def storage() -> None:
    """What 48 directions in int8 cost beside every region's own feature in float16."""
    whole = Embeddings.of

    def written_out(exact: np.ndarray, rest: Any, rank: int) -> Embeddings:
        return whole(np.vstack([exact, rest @ np.eye(exact.shape[1], dtype=np.float32)]))

    rows: list[list[Any]] = [["Scene", "Whole features", "As stored", "Whole, MB"]]
    for name, pictures in truth.building_sets().items():
        with (
            scratch() as folder,
            mock.patch.object(Embeddings, "of", written_out),
        ):
            maps = []
            size = 0.0
            for picture in pictures:
                cloud = opencity.build(picture, Path(folder, picture.stem), reporter=Reporter()).cloud
                raster = opencity.score(cloud, Path(folder, "a.tif"), **_QUERY, reporter=Reporter()).raster
                maps.append(truth.on_pixels(raster, picture))
                size += megabytes(cloud)
        found = truth.pooled_auc(maps, pictures, "building"), pixel_auc(pictures, "building", _QUERY)
        rows.append([name, *(f"{value:.4f}" for value in found), round(size)])
    table(rows)


def _build_seconds(picture: Path) -> float:
    with scratch() as folder:
        start = time.perf_counter()
        opencity.build(picture, Path(folder, "a.opencity"), reporter=Reporter())
        return time.perf_counter() - start


@torch.inference_mode()
def _slide(
    network: Any, query: Query, vectors: np.ndarray, picture: Path, count: float, strides: int
) -> np.ndarray:
    with rasterio.open(picture) as source:
        image = Image.fromarray(source.read([1, 2, 3]).transpose(1, 2, 0))
    stride = (image.width * image.height / count) ** 0.5
    across, down = (_spans(length, stride, strides) for length in image.size)
    settings = open_clip.get_model_preprocess_cfg(network)
    prepared = open_clip.image_transform(settings["size"], False, settings["mean"], settings["std"])
    scores = []
    for top, bottom in down:
        batch = torch.stack([prepared(image.crop((left, top, right, bottom))) for left, right in across])
        scores.append(query.scores(network.encode_image(batch, normalize=True).numpy() @ vectors.T))
    return np.asarray(Image.fromarray(np.array(scores)).resize(image.size, Image.Resampling.BICUBIC))


def _spans(length: int, stride: float, strides: int) -> Sequence[tuple[float, float]]:
    edges = np.linspace(0, length, int(np.ceil(length / stride)) + 1)
    margin = edges[1] * (strides - 1) / 2
    return list(zip((edges[:-1] - margin).clip(0), (edges[1:] + margin).clip(0, length), strict=True))


if __name__ == "__main__":
    run_sections(window, storage)
