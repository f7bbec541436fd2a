"""The encoder for GPUs: torch at half precision, on batches of whatever the rendering threads have ready."""

import queue
import threading
import warnings
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import torch

from opencity.encoders.networks import ImageTower, load_network
from opencity.errors import OpenCityError

_LARGEST_BATCH = 32
_TRIAL_TOLERANCE = 0.05


def device_fault(device: str) -> str | None:
    """Return why the GPU `device` cannot run an encoder, or None if it can.

    torch calls a card available even where it has no kernels for it, so a trial is compared with the CPU's.
    """
    name = f"torch {torch.__version__}"
    with warnings.catch_warnings(action="ignore"):
        if not (torch.cuda if device == "cuda" else torch.backends.mps).is_available():
            return f"{name} finds no usable {device} device"
        try:
            found = _trial(device, torch.float16)
        except Exception as error:  # The driver, cuBLAS, cuDNN and Metal each fail in their own way.
            cause = str(error).strip().partition("\n")[0]
            return f"{name} cannot compute on this GPU ({cause})"
    if not np.allclose(found, _trial("cpu", torch.float32), atol=_TRIAL_TOLERANCE):
        return f"{name} gets wrong results from this GPU"
    return None


@torch.inference_mode()
def _trial(device: str, precision: torch.dtype) -> np.ndarray:
    """Return the result of each kind of layer that an encoder has, on fixed numbers."""
    functional = torch.nn.functional
    generator = torch.Generator().manual_seed(0)
    picture, kernels, weights = (
        torch.randn(shape, generator=generator).to(device, precision)
        for shape in ((1, 3, 64, 64), (64, 3, 16, 16), (64, 64))
    )
    patches = functional.conv2d(picture, kernels, stride=16).flatten(2).transpose(1, 2)
    tokens = functional.layer_norm(patches.contiguous(), [64])[None]
    attended = functional.scaled_dot_product_attention(tokens, tokens, tokens)
    return functional.gelu(functional.linear(attended, weights / 8)).float().cpu().numpy()


class TorchEncoder:
    """On the device `cpu` it keeps float32, as the reference for the other encoders."""

    def __init__(self, folder: Path, tokens: bool, device: str) -> None:
        self.batch = _LARGEST_BATCH
        self.tower = ImageTower(load_network(folder), tokens)
        self._device = device
        self._waiting: queue.SimpleQueue[tuple[np.ndarray, Future[np.ndarray]]] = queue.SimpleQueue()
        self._running = threading.Lock()

    def encode(self, picture: np.ndarray) -> np.ndarray:
        """Whichever thread finds the device idle runs everyone's waiting images."""
        embeddings: Future[np.ndarray] = Future()
        self._waiting.put((picture, embeddings))
        with self._running:
            while not embeddings.done():
                self._run_batch()
        return embeddings.result()

    def _run_batch(self) -> None:
        batch = [self._waiting.get() for _ in range(min(self.batch, self._waiting.qsize()))]
        try:
            results = self._forward(np.stack([picture for picture, _ in batch]))
        except BaseException as error:
            full = isinstance(error, RuntimeError) and "out of memory" in str(
                error
            )  # MPS has no class for it.
            self.batch = max(len(batch) // 2, 1)
            for job in batch:
                if full and len(batch) > 1:
                    self._waiting.put(job)
                else:
                    job[1].set_exception(self._no_memory() if full else error)
        else:
            for (_, embeddings), result in zip(batch, results, strict=True):
                embeddings.set_result(result)

    @torch.inference_mode()
    def _forward(self, pictures: np.ndarray) -> np.ndarray:
        tower = self.tower.to(self._device, torch.float32 if self._device == "cpu" else torch.float16)
        return tower(torch.from_numpy(pictures).to(self._device)).float().cpu().numpy()

    def _no_memory(self) -> OpenCityError:
        remedy = "Close other programs that use the GPU, or choose the device cpu."
        return OpenCityError(self._device, "the GPU's memory does not hold even one image", remedy)
