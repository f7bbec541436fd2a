"""Image encoders, and the choice of the device that they run on."""

import platform
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from opencity.encoders.converted import converted
from opencity.encoders.models import Model, model_folder
from opencity.errors import OpenCityError
from opencity.reporting import Reporter

_WARM_UP_ROUNDS = 3


class Encoder(Protocol):
    def encode(self, picture: np.ndarray) -> np.ndarray:
        """Return (pixels, pixels, 3) uint8 to (1 + tokens, dimensions) float32, as `ImageTower` defines them.

        Call it from many threads: that is what fills the cores, or a GPU's batches.
        """


def open_encoder(model: Model, tokens: bool, device: str, threads: int, reporter: Reporter) -> Encoder:
    """Return an encoder of images of `model.pixels`: of the whole image, and with `tokens` of each patch
    too.

    `device` is one that `choose_device` returned, and `threads` the number of callers at once.
    """
    if tokens and not model.pools_regions:
        raise OpenCityError(
            model.name,
            "the default method needs SigLIP's pooling head, which this model lacks",
            "Choose a SigLIP model, or --method paper.",
        )
    if device == "cpu":
        return OpenVinoEncoder(model, "tokens" if tokens else "whole", threads, reporter)
    from opencity.encoders.batching import TorchEncoder

    return TorchEncoder(model_folder(model, reporter), tokens, device)


def choose_device(asked: str) -> tuple[str, str]:
    """Return `cpu`, `cuda` or `mps`, and why.

    A GPU is chosen only once it has computed something. torch takes seconds to import, so only a machine
    with a GPU does.
    """
    if asked == "cpu":
        return "cpu", "as asked"
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    if asked == "auto" and not (apple or shutil.which("nvidia-smi")):
        return "cpu", "there is no NVIDIA driver or Apple GPU"
    from opencity.encoders.batching import device_fault

    device = asked if asked != "auto" else "mps" if apple else "cuda"
    fault = device_fault(device)
    if fault is None:
        return device, "this GPU computed a trial correctly"
    if asked != "auto":
        remedy = "Choose the device auto, or install a build of torch and a driver that suit this GPU."
        raise OpenCityError("--device", fault, remedy)
    return "cpu", fault


class OpenVinoEncoder:
    """int8 weights and activations on the CPU. Each calling thread gets a core of its own."""

    def __init__(self, model: Model, tower: str, threads: int, reporter: Reporter) -> None:
        from opencity.encoders.runtime import openvino

        options = {
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "64",
            "NUM_STREAMS": str(threads),
            "ENABLE_CPU_PINNING": "NO",
        }
        if threads > 1:
            options["INFERENCE_NUM_THREADS"] = str(threads)
        self._tower = openvino.Core().compile_model(
            converted(model, tower, reporter) / "graph.xml", "CPU", options
        )
        self._own = threading.local()
        # OpenVINO's bindings set themselves up in the first call, and deadlock if two threads make it.
        sample = np.random.default_rng(0).integers(0, 256, (model.pixels, model.pixels, 3), np.uint8)
        self.encode(sample)
        self._warm_up(sample, threads, model.name)

    def encode(self, picture: np.ndarray) -> np.ndarray:
        if not hasattr(self._own, "request"):
            self._own.request = self._tower.create_infer_request()
        self._own.request.start_async([np.ascontiguousarray(picture[None])])
        self._own.request.wait()
        return self._own.request.get_output_tensor().data[0].copy()

    def _warm_up(self, sample: np.ndarray, threads: int, subject: str) -> None:
        """Run all streams until they agree, since a stream's first result has been seen to be wrong."""
        with ThreadPoolExecutor(threads) as pool:
            for _ in range(_WARM_UP_ROUNDS):
                first, *others = pool.map(self.encode, [sample] * 2 * threads)
                if all(np.allclose(other, first, atol=0.02 * np.abs(first).max()) for other in others):
                    return
        raise OpenCityError(subject, "it gave different results for one image", "Run the build again.")
