"""SAM's automatic masks, with its three outputs kept apart as the levels large, medium and small."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import psutil
import torch
from segment_anything.modeling.image_encoder import get_rel_pos
from segment_anything.utils import amg
from segment_anything.utils.transforms import ResizeLongestSide
from torch import nn
from torchvision.ops import nms

_OUTPUTS = range(3)
"""These are SAM's outputs for the whole, a part and a part of that. Which is which differs between
checkpoints.
"""
_CROP_OVERLAP = 512 / 1500
"""It is as in segment-anything's own generator."""
_BYTES_A_PICTURE = 1e9
_PICTURES_ON_A_GPU = 2


@dataclass(frozen=True)
class _Candidate:
    output: int
    rank: float
    box: list[float]
    bits: np.ndarray
    """This is the mask over the whole picture, packed: a view has thousands."""


@dataclass(frozen=True)
class MaskRules:
    predicted_iou: float
    stability: float
    overlap: float
    """Of two masks at one level whose boxes overlap more than this, one is dropped."""
    least_share: float
    """A mask must cover this share of the image to be kept (appendix B.2)."""


class Segmenter:
    """Threads may share one, and take turns where memory is short.

    `half` runs the image encoder in 16 bits. The mask decoder keeps 32: in bfloat16 its masks are others.
    """

    def __init__(
        self, sam: Any, points: int, crop_layers: int, rules: MaskRules, device: str, half: bool = False
    ) -> None:
        self._points = amg.build_point_grid(points)
        self._crop_layers = crop_layers
        self._rules = rules
        self._device = device
        self._batch = 1 if device == "cpu" else 64  # One prompt fits a core's cache.
        self._type = (torch.bfloat16 if device == "cpu" else torch.float16) if half else torch.float32
        for block in sam.image_encoder.blocks:
            block.attn = LeanAttention(block.attn)
        self._sam = sam.to(device)
        sam.image_encoder.to(self._type)
        self._resize = ResizeLongestSide(sam.image_encoder.img_size)
        room = max(int(psutil.virtual_memory().available / _BYTES_A_PICTURE) - 1, 1)
        self._turn = threading.Semaphore(room if device == "cpu" else _PICTURES_ON_A_GPU)

    @torch.inference_mode()
    def segment(self, rgb: np.ndarray) -> list[np.ndarray]:
        """Return the masks (n, height, width) of an image for levels 1 to 3. Those of a level may overlap."""
        found = []
        areas = np.zeros(len(_OUTPUTS))
        crops, layers = amg.generate_crop_boxes(rgb.shape[:2], self._crop_layers, _CROP_OVERLAP)
        with self._turn:
            for crop, layer in zip(crops, layers, strict=True):
                best = self._distinct(list(self._candidates(rgb, crop, areas)))
                found += [replace(it, rank=layer) for it in best]  # Smaller crops win.
        found = self._distinct(found)
        levels = np.argsort(-areas)
        return [self._large([it for it in found if it.output == output], rgb.shape) for output in levels]

    def _candidates(self, rgb: np.ndarray, crop: list[int], areas: np.ndarray) -> Iterator[_Candidate]:
        """Yield the masks that SAM is sure of.

        The pixels of all its masks are added to each output's `areas`.
        """
        (left, top, right, bottom) = crop
        (height, width) = rgb.shape[:2]
        for logits, predicted in self._predictions(rgb[top:bottom, left:right]):
            masks = logits > 0
            areas += masks.sum(dim=(1, 2)).view(-1, len(_OUTPUTS)).sum(dim=0).cpu().numpy()
            boxes = amg.batched_mask_to_box(masks)
            kept = (
                (predicted > self._rules.predicted_iou)
                & (amg.calculate_stability_score(logits, 0, 1) >= self._rules.stability)
                & ~amg.is_box_near_crop_edge(boxes, crop, [0, 0, width, height])
            )
            placed = amg.uncrop_masks(masks[kept], crop, height, width).cpu().numpy()
            boxes = amg.uncrop_boxes_xyxy(boxes[kept], crop).tolist()
            numbers = kept.nonzero()[:, 0].tolist()
            ranks = predicted[kept].tolist()
            for number, rank, box, mask in zip(numbers, ranks, boxes, placed, strict=True):
                yield _Candidate(number % len(_OUTPUTS), rank, box, np.packbits(mask))

    def _predictions(self, rgb: np.ndarray) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yield batches of logits (3 × prompts, height, width), and of the IoU that SAM predicts for them."""
        sam = self._sam
        resized = torch.tensor(self._resize.apply_image(rgb), device=self._device)
        embedding = sam.image_encoder(sam.preprocess(resized.permute(2, 0, 1)[None]).to(self._type)).float()
        down, across = (_scaling(resized.shape[axis], rgb.shape[axis], self._device) for axis in (0, 1))
        points = torch.tensor(self._points * resized.shape[1::-1], dtype=torch.float32, device=self._device)
        positions = sam.prompt_encoder.get_dense_pe()
        for batch in points[:, None].split(self._batch):
            prompts = sam.prompt_encoder((batch, torch.ones_like(batch[..., 0])), None, None)
            logits, predicted = sam.mask_decoder(embedding, positions, *prompts, True)
            yield down @ logits.flatten(0, 1) @ across.T, predicted.flatten()

    def _distinct(self, found: list[_Candidate]) -> list[_Candidate]:
        kept = []
        for output in _OUTPUTS:
            if own := [it for it in found if it.output == output]:
                boxes = torch.tensor([it.box for it in own], dtype=torch.float32)
                ranks = torch.tensor([it.rank for it in own], dtype=torch.float32)
                kept += [own[number] for number in nms(boxes, ranks, self._rules.overlap)]
        return kept

    def _large(self, found: list[_Candidate], shape: tuple[int, ...]) -> np.ndarray:
        pixels = shape[0] * shape[1]
        masks = [np.unpackbits(it.bits, count=pixels) for it in found]
        large = [mask for mask in masks if mask.sum() >= self._rules.least_share * pixels]
        return np.array(large, bool).reshape(-1, *shape[:2])


@cache
def _scaling(resized: int, original: int, device: str) -> torch.Tensor:
    """Return (original, 256): `Sam.postprocess_masks` along one axis, which spares masks of 1,024 px."""
    padded = torch.nn.functional.interpolate(torch.eye(256)[None], 1024, mode="linear")
    return torch.nn.functional.interpolate(padded[..., :resized], original, mode="linear")[0].T.to(device)


class LeanAttention(nn.Module):
    """Gives the same values as the module that it wraps."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.original: Any = original

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """`tokens` is (windows, side, side, channels)."""
        own = self.original
        (windows, side) = tokens.shape[:2]
        down, across = (get_rel_pos(side, side, table) for table in (own.rel_pos_h, own.rel_pos_w))
        heads = own.qkv(tokens).view(windows, 1, side * side, 3, own.num_heads, -1).permute(4, 3, 0, 1, 2, 5)
        attended = []
        for queries, keys, values in heads:
            placed = queries.reshape(windows, side, side, -1)
            by_row = torch.einsum("nyxc,ykc->nyxk", placed, down).contiguous()
            by_column = torch.einsum("nyxc,xkc->nyxk", placed, across).contiguous()
            bias = (by_row[..., None] + by_column[..., None, :]).view(windows, 1, side * side, side * side)
            attended.append(nn.functional.scaled_dot_product_attention(queries, keys, values, bias))
        return own.proj(torch.cat(attended, dim=-1).view(tokens.shape))
