"""What is learnt, on which clouds, and how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opencity.analysis.labels.quantities import are_totals
from opencity.analysis.labels.reading import LabelOptions, read_labels
from opencity.analysis.labels.values import Labels
from opencity.analysis.layers import Layer, read_layer
from opencity.analysis.learning.clouds import Placed
from opencity.analysis.learning.footprints import labelled_cells
from opencity.analysis.learning.learners import learners
from opencity.analysis.learning.pooling import Pooling
from opencity.analysis.learning.support import Support
from opencity.analysis.learning.training import POOLED, Training, check_labels, train
from opencity.analysis.options import check_choice, check_range
from opencity.cloud.reader import Cloud
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.phrases import Phrases


@dataclass(frozen=True)
class Lesson:
    clouds: Sequence[Cloud]
    model: str
    phrases: Phrases
    levels: Sequence[int] | None
    radius: float
    seed: int
    reporter: Reporter
    predicts_all: bool
    """Whether every row of the labels' layer will be predicted afterwards."""

    def __post_init__(self) -> None:
        check_choice("model", self.model, defaults("predict")["models"])
        check_range("radius", self.radius, 1, defaults("predict")["max_radius"])
        check_range("seed", self.seed, 0, 2**31 - 1)
        if self.phrases.texts and self.model not in ("auto", "linear"):
            raise OpenCityError(
                "prompts", f"the model {self.model} does not use them", "Choose auto or linear."
            )

    def of_field(
        self,
        source: PathLike,
        name: str | None,
        field: str,
        quantity: str,
        reading: LabelOptions,
        check: Callable[[str, Support], None],
    ) -> Training:
        """`check` may refuse the labels' support before any work is done."""
        layer, labels = read_labels(source, name, field, self.reporter, **reading)
        check_labels(f"{layer.path}, field {field}", labels)
        if self.predicts_all:
            layer.check_fields()
        areas = layer.square_metres()[labels.known]
        if reading.get("per_km2") or labels.classes:
            totals = False
        elif quantity == "auto":
            totals = are_totals(field, labels.values[labels.known], areas)
        else:
            totals = quantity == "total"
        support = Support.of(areas, totals)
        check(field, support)
        return self._learn(
            layer, f"{field} per km²" if reading.get("per_km2") else field, labels, support, None
        )

    def of_footprints(
        self, source: PathLike, name: str | None, area: PathLike | None, cell_size: float
    ) -> Training:
        footprints = read_layer(source, name)
        mapped = read_layer(area) if area else None
        cells, labels = labelled_cells(footprints, mapped, self.clouds, cell_size, self.seed)
        return self._learn(cells, footprints.title, labels, None, cell_size)

    def _learn(
        self, layer: Layer, field: str, labels: Labels, support: Support | None, cell_size: float | None
    ) -> Training:
        levels = self.clouds[0].levels(self.levels)
        for cloud in self.clouds[1:]:
            cloud.levels(levels)
        placed = Placed(layer, self.clouds)
        pooling = Pooling(levels, self.radius, cell_size)
        vectors = self.phrases.vectors(self.clouds[0], levels, self.reporter) if self.phrases.texts else None
        if self.predicts_all:
            placed.keep(pooling, self.reporter, 0, POOLED)
        training = train(
            placed, field, labels, pooling, support, learners(self.model, vectors), self.seed, self.reporter
        )
        if self.phrases.texts:
            training.predictor.findings.update(
                prompts=list(self.phrases.texts), language=self.phrases.language
            )
        return training
