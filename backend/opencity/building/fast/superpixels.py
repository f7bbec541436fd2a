"""Cutting an image into small superpixels of one colour and height."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageCms
from scipy import ndimage

from opencity.views.camera import Rendering

_TO_LAB = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")
_COLOUR_STEP = 15.0
"""This is the Lab distance that counts as much as one patch's width."""
_HEIGHT_STEP = 1.5


@dataclass(frozen=True)
class Superpixels:
    labels: np.ndarray
    """It holds (size, size) at half the image's resolution: each pixel's patch, or -1 where nothing shows.
    """
    depth: np.ndarray
    """It holds (size, size) metres."""
    areas: np.ndarray
    """It holds (n,) pixels."""
    descriptors: np.ndarray
    """It holds (n, 7) means: lightness, the two chromas, grain, height, and metres right and down in the
    image.
    """


def find_superpixels(picture: Rendering, metres: float) -> Superpixels:
    """Return superpixels about `metres` wide (SLIC; Achanta et al., 2012), in a parallel view that is not
    empty.
    """
    from skimage.segmentation import slic

    depth = picture.depth.reshape(len(picture.depth) // 2, 2, -1, 2).min(axis=3).min(axis=1)
    shown = np.isfinite(depth)
    descriptors = _pixel_traits(picture, np.where(shown, depth, depth[shown].max()))
    channels = np.dstack([*(descriptors[:3] / _COLOUR_STEP), descriptors[4] / _HEIGHT_STEP])
    labels = slic(
        channels,
        n_segments=round((picture.camera.pixels / picture.camera.scale / metres) ** 2),
        compactness=1 / max(np.ptp(channels), 1e-3),  # slic scales its input to a range of 1.
        max_num_iter=3,
        convert2lab=False,
        enforce_connectivity=False,
        start_label=0,
    )
    own = (np.cumsum(np.bincount(labels[shown]) > 0) - 1)[labels[shown]]
    labels = np.full(shown.shape, -1)
    labels[shown] = own
    areas = np.bincount(own)
    means = np.column_stack([np.bincount(own, trait[shown]) / areas for trait in descriptors])
    return Superpixels(labels, depth, areas.astype(np.float32), means.astype(np.float32))


def _pixel_traits(picture: Rendering, depth: np.ndarray) -> np.ndarray:
    camera = picture.camera
    image = Image.fromarray(picture.rgb)
    lab = np.asarray(_TO_LAB.apply(image.reduce(2)))
    lightness = lab[..., 0] / 2.55
    chromas = lab.view(np.int8)[..., 1:].transpose(2, 0, 1)
    edges = np.abs(ndimage.laplace(np.asarray(image.convert("L"), np.float32)))
    grain = np.log(2 + np.asarray(Image.fromarray(edges).reduce(2)))
    down, right = np.indices(depth.shape) * 2 / camera.scale
    height = depth * camera.axes[2, 2] + down * camera.axes[1, 2]
    return np.array([lightness, *chromas, grain, height - height.min(), right, down], np.float32)
