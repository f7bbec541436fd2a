"""Which build of PyTorch to install, and the downloads and disk space that it takes."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from ..feedback import Failure, Feedback
from ..translation import tr
from .cards import CUDA, cuda_fault
from .computer import LINUX, MACOS, WINDOWS, Target

MODEL_DOWNLOAD_GB = 1.5
MODEL_DISK_GB = 2.3


@dataclass(frozen=True)
class Build:
    """A build with a `variant`, such as the `cpu` of torch 2.14.1+cpu, is not on PyPI."""

    name: str
    variant: str | None
    packages_download_gb: float
    packages_disk_gb: float

    @property
    def download_gb(self) -> float:
        return self.packages_download_gb + MODEL_DOWNLOAD_GB

    @property
    def disk_gb(self) -> float:
        return self.packages_disk_gb + MODEL_DISK_GB

    @property
    def has_cuda(self) -> bool:
        return self.name == "nvidia"


# PyPI's PyTorch is for the CPU on Windows, for Apple's GPU too on macOS, and for NVIDIA cards on Linux.
PLAIN = Build("standard", None, 0.5, 2.0)
_LINUX_CUDA = Build("nvidia", None, 3.4, 7.0)
BUILDS = {
    WINDOWS: {"standard": PLAIN, "processor": PLAIN, "nvidia": Build("nvidia", CUDA, 3.0, 6.0)},
    MACOS: {"standard": PLAIN, "processor": PLAIN, "nvidia": PLAIN},
    LINUX: {"standard": _LINUX_CUDA, "processor": Build("processor", "cpu", 0.6, 2.2), "nvidia": _LINUX_CUDA},
}


def choose_build(wish: str, target: Target, report: str | None, feedback: Feedback) -> Build:
    """Return the build for `wish`: auto, processor, nvidia or standard. `report` is the `driver_report`."""
    fault = cuda_fault(report)
    if wish == "auto":
        if fault and report is not None:
            feedback.pushInfo(tr("{} OpenCity is set up for the CPU.").format(fault))
        return BUILDS[target]["processor" if fault else "nvidia"]
    build = BUILDS[target][wish]
    if fault and build.has_cuda:  # It may be meant for a bundle, or be all that a mirror has.
        feedback.pushWarning(tr("{} CUDA is downloaded as you chose, but the CPU will work.").format(fault))
    return build


def check_space(folder: Path, needed_gb: float) -> None:
    free_gb = shutil.disk_usage(folder).free / 1e9
    if free_gb < needed_gb:
        raise Failure(
            tr("{}: {:.1f} GB are needed, and {:.1f} GB are free. Make room, or choose another disk.").format(
                folder, needed_gb, free_gb
            )
        )
