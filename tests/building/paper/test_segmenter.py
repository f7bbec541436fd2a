"""SAM, against segment-anything's own code."""

import os
from copy import deepcopy

import numpy as np
import pytest
import torch
from segment_anything import SamAutomaticMaskGenerator
from segment_anything.modeling.image_encoder import Attention

from opencity import OpenCityError
from opencity.building.paper.checkpoint import load_sam, sam_name
from opencity.building.paper.segmenter import LeanAttention, MaskRules, Segmenter
from opencity.reporting import Reporter

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sam():
    return load_sam("facebook/sam-vit-base", Reporter())


def test_lean_attention_equals_the_original():
    torch.manual_seed(0)
    original = Attention(24, 3, use_rel_pos=True, input_size=(5, 5)).requires_grad_(False)
    original.rel_pos_h.normal_()
    original.rel_pos_w.normal_()
    tokens = torch.randn(2, 5, 5, 24)
    torch.testing.assert_close(LeanAttention(original)(tokens), original(tokens))


def generated(sam, rgb, rules):
    """For each of SAM's outputs, the masks of its own generator when that sees no other output."""
    generator = SamAutomaticMaskGenerator(sam, 2, 64, rules.predicted_iou, rules.stability, crop_n_layers=1)
    predict, known = generator.predictor.predict_torch, {}

    def one_output(*arguments, **options):
        key = generator.predictor.features.sum().item()
        if key not in known:
            known[key] = predict(*arguments, **options)
        return [it[:, [output]] for it in known[key]]

    generator.predictor.predict_torch, found = one_output, []
    for output in range(3):  # noqa: B007
        found.append([it["segmentation"] for it in generator.generate(rgb)])
    return found


def small_large_medium(decoder, given, found):
    logits, predicted = (it[:, [1, 0, 0]] for it in found)
    return logits + torch.tensor([0, 0.5, 0])[:, None, None], predicted


def test_each_level_holds_the_generators_masks_for_one_output_in_order_of_size(sam):
    shallow = deepcopy(sam)
    del shallow.image_encoder.blocks[:]  # Its masks are poor, but quick, and as good for a comparison.
    shallow.mask_decoder.register_forward_hook(small_large_medium)
    rgb = np.random.default_rng(0).integers(0, 255, (6, 6, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    rules = MaskRules(predicted_iou=0.42, stability=0.1, overlap=0.7, least_share=0.005)
    small, large, medium = every = generated(shallow, rgb, rules)
    levels = Segmenter(shallow, 2, 1, rules, "cpu").segment(rgb)
    for found, masks in zip(levels, (large, medium, small), strict=True):
        expected = np.array([mask for mask in masks if mask.mean() >= rules.least_share])
        assert len(found) == len(expected) > 0
        assert (found[:, None] != expected).sum(axis=(2, 3)).min(axis=0).max() <= 2
    assert sum(map(len, levels)) < sum(map(len, every)) < 3 * 4 * 5


def test_a_users_checkpoint(sam, tmp_path):
    torch.save({key: it.half() for key, it in sam.state_dict().items()}, tmp_path / "sam.pth")
    loaded = load_sam(sam_name(str(tmp_path / "sam.pth")), Reporter())
    torch.testing.assert_close(loaded.state_dict(), sam.state_dict(), atol=1e-3, rtol=1e-3)


def test_a_checkpoint_runs_no_code(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(Code(), tmp_path / "sam.pth")
    with pytest.raises(OpenCityError, match="not the weights of SAM"):
        load_sam(str(tmp_path / "sam.pth"), Reporter())
    assert not (tmp_path / "ran").exists()
