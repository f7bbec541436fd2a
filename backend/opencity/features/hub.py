"""Files from the model hub. The network is used only for a file that is not on this machine yet."""

import os
import time
from pathlib import Path
from typing import Any

from tqdm import tqdm

from opencity.errors import OpenCityError
from opencity.features.integrity import is_complete
from opencity.reporting import Reporter

_SECONDS_BETWEEN_LINES = 5


def hub_file(repository: str, name: str, revision: str, reporter: Reporter) -> Path:
    """The path of a repository's file. Its folder is named after the commit that `revision` stands for."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, name, revision=revision)
        if not isinstance(cached, str):
            reporter.info(f"Downloading {name} of {repository}. This happens once.")
        elif is_complete(Path(cached)):
            return Path(cached)
        else:
            reporter.info(f"{cached} is cut off, and is downloaded again.")
        again = isinstance(cached, str)
        return Path(
            hf_hub_download(
                repository, name, revision=revision, force_download=again, tqdm_class=_bar(reporter)
            )
        )
    except Exception as error:  # The hub's client raises those of its HTTP and storage libraries too.
        raise OpenCityError(
            repository,
            f"{name} could not be fetched from the model hub ({str(error).strip().splitlines()[0]})",
            "Check the name, the connection and the free disk space, or name a folder that holds the model.",
        ) from error


def _bar(reporter: Reporter) -> Any:
    class Bar(tqdm):
        """Draws nothing, and reports a long download every few seconds as a line of the log."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), disable=True)
            self._said = time.monotonic()

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total and time.monotonic() - self._said >= _SECONDS_BETWEEN_LINES:
                self._said = time.monotonic()
                reporter.info(f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB")

    return Bar
