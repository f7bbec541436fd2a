"""A GPU is used only once it has computed something. The cards' answers are mocked, on the real trial."""

import shutil

import numpy as np
import pytest
import torch

from opencity import OpenCityError
from opencity.encoders import batching
from opencity.encoders.image import choose_device

pytestmark = pytest.mark.slow
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nFor debugging, pass…"


@pytest.fixture
def card(monkeypatch):
    """Pretend that torch sees a card, whose results pass through the given function."""
    trial = batching._trial

    def install(distort):
        def on_card(device, precision):
            result = trial("cpu", precision)
            return result if device == "cpu" else distort(result)

        monkeypatch.setattr("sys.platform", "linux")
        monkeypatch.setattr(shutil, "which", lambda name: name)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(batching, "_trial", on_card)

    return install


def too_old(result):
    raise RuntimeError(NO_KERNELS)


def test_a_card_that_computes_in_half_precision_is_used(card):
    card(lambda result: result)
    assert choose_device("auto")[0] == choose_device("cuda")[0] == "cuda"


@pytest.mark.parametrize(
    ("distort", "cause"),
    [
        (too_old, r"no kernel image is available for execution on the device\)"),
        (lambda result: result * np.nan, "wrong results"),
        (np.zeros_like, "wrong results"),
    ],
)
def test_a_card_that_cannot_compute_gives_way_to_the_cpu(card, distort, cause):
    card(distort)
    device, reason = choose_device("auto")
    assert device == "cpu"
    with pytest.raises(OpenCityError, match=cause) as refusal:
        choose_device("cuda")
    assert refusal.value.cause == reason


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(OpenCityError, match="no usable cuda"):
        choose_device("cuda")
