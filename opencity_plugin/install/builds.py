"""Which build of PyTorch to install, and the downloads and disk space that it takes."""

from __future__ import annotations

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsProcessingException

from ..translation import tr

MODEL_DOWNLOAD_GB = 1.5
MODEL_DISK_GB = 2.3


@dataclass(frozen=True)
class Build:
    """`torch_backend` tells uv to take PyTorch from its makers' own index, and not from PyPI."""

    name: str
    torch_backend: str | None
    packages_download_gb: float
    packages_disk_gb: float

    @property
    def download_gb(self) -> float:
        return self.packages_download_gb + MODEL_DOWNLOAD_GB

    @property
    def disk_gb(self) -> float:
        return self.packages_disk_gb + MODEL_DISK_GB


# PyPI's PyTorch is for the CPU on Windows, for Apple's GPU too on macOS, and for NVIDIA cards on Linux.
if sys.platform == "linux":
    STANDARD = NVIDIA = Build("nvidia", None, 3.4, 7.0)
    PROCESSOR = Build("processor", "cpu", 0.6, 2.2)
else:
    STANDARD = PROCESSOR = Build("standard", None, 0.5, 2.0)
    NVIDIA = Build("nvidia", "auto", 3.0, 6.0) if sys.platform == "win32" else STANDARD


def choose_build(wish: str) -> Build:
    """`wish` is auto, CPU, nvidia or standard."""
    if wish == "auto":
        wish = "nvidia" if shutil.which("nvidia-smi") else "processor"
    return {"processor": PROCESSOR, "nvidia": NVIDIA, "standard": STANDARD}[wish]


def check_space(folder: Path, needed_gb: float) -> None:
    free_gb = shutil.disk_usage(folder).free / 1e9
    if free_gb < needed_gb:
        raise QgsProcessingException(
            tr("{}: {:.1f} GB are needed, and {:.1f} GB are free. Make room, or choose another disk.").format(
                folder, needed_gb, free_gb
            )
        )
