"""Whether a model that was trained on one cloud applies to another, and whether clouds may share one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.reporting import Reporter


@dataclass(frozen=True)
class Encoding:
    """How a cloud's embeddings came about. Those of another encoder or method lie in another space."""

    model_id: str
    model_name: str
    method: str
    settings: dict[str, Any]

    @staticmethod
    def of(cloud: StoredCloud) -> "Encoding":
        manifest = cloud.manifest
        return Encoding(manifest.model.id, manifest.model.name, manifest.method, manifest.settings)

    def check(self, cloud: StoredCloud, other: str, reporter: Reporter) -> None:
        """Refuse a `cloud` that does not share this encoding, which is that of `other`."""
        own = Encoding.of(cloud)
        if (own.model_id, own.method) != (self.model_id, self.method):
            cause = f"it was built with {own.in_words()}, and {other} with {self.in_words()}"
            raise OpenCityError(cloud.path, cause, "Build both with the same encoder and method.")
        names = [name for name, value in self.settings.items() if own.settings.get(name) != value]
        if names and "lattices" not in names:  # Other views are judged in `views.py`.
            reporter.warn(
                f"{cloud.path.name} and {other} differ in these build settings: {', '.join(names)}."
            )

    def in_words(self) -> str:
        return f"the encoder {self.model_name} ({self.model_id[:6]}) and the method {self.method}"


def check_alike(clouds: Sequence[StoredCloud], reporter: Reporter) -> None:
    """Refuse clouds whose embeddings cannot be compared."""
    for other in clouds[1:]:
        Encoding.of(clouds[0]).check(other, clouds[0].path.name, reporter)


def check_applies(
    encoding: Encoding, levels: Sequence[int], cloud: StoredCloud, name: str, reporter: Reporter
) -> None:
    """Refuse a `cloud` that does not suit a model of this `encoding` and these `levels`, called `name`."""
    encoding.check(cloud, f"the cloud that trained {name}", reporter)
    if absent := set(levels) - set(cloud.manifest.levels):
        remedy = "Build it as the cloud that trained the model was built, footprints included."
        raise OpenCityError(cloud.path, f"it has no level {min(absent)}, which {name} needs", remedy)
