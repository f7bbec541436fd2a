"""`ask` gives one answer for each feature of a layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np

from opencity.analysis.answers import choose_options, yes_or_no
from opencity.api.cloud import CloudLike, open_cloud
from opencity.cloud.placed import PlacedLayer
from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.columns import with_columns, write_with_columns
from opencity.io.layers import read_layer
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike
from opencity.options.table.finding import CERTAINTY
from opencity.options.table.layers import RADIUS
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.answers import yes_shares
from opencity.scoring.conditions import Conditions
from opencity.scoring.evidence import Evidence
from opencity.scoring.phrases import Prompts
from opencity.scoring.question import Question, check_question_output, make_question


@dataclass(frozen=True)
class Answers:
    """What `ask` wrote."""

    output: Path
    title: str
    columns: list[str]
    counts: dict[str, int]
    """It says how many features got each answer."""
    unsure: int
    unseen: int


@command
def ask(
    cloud: CloudLike,
    vector: "LayerLike",
    output: PathLike | None = None,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    options: Sequence[str] = (),
    layer: str | None = None,
    yes: "LayerLike | None" = None,
    no: "LayerLike | None" = None,
    examples: "LayerLike | None" = None,
    field: str | None = None,
    question: Question | PathLike | None = None,
    vocabulary: PathLike | None = None,
    language: str | None = None,
    min_height: float | None = None,
    max_height: float | None = None,
    min_slope: float | None = None,
    max_slope: float | None = None,
    certainty: float = CERTAINTY.default,
    radius: float = RADIUS.default,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    save_question: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> "Answers | gpd.GeoDataFrame":
    """Add `answer` and `confidence` to a copy of `vector`, which is returned if there is no `output`.

    With `positive` the answer is yes or no, and the confidence is that of yes. With `options` it is one of
    them, with its confidence. The answer is NULL where the confidence is not clear enough, and both are NULL
    for a feature that was not seen. Where `vector` has either column, the new ones end in `_2`.

    Example:
        >>> list(opencity.ask(cloud, parcels, positive="tree").columns[-2:])
        ['answer', 'confidence']
    """
    if options and (positive or negative or question or yes or no or save_question):
        remedy = "Give either a thing to look for or the options, whose examples are --examples with --field."
        raise OpenCityError("--options", "a question for yes or no was given too", remedy)
    if bool(examples) != bool(field) or (examples and not options):
        raise OpenCityError(
            "--examples", "they go with --options and --field", "For yes or no, use --yes and --no."
        )
    if save_question:
        check_question_output(save_question)
    opened = open_cloud(cloud)
    conditions = Conditions(min_height, max_height, min_slope, max_slope)
    asked = make_question(
        opened, options or positive, negative, question, vocabulary, language, None, conditions
    )
    features = read_layer(vector, layer)
    if output:
        features.check_fields()
    shapes = PlacedLayer(features, [opened]).shapes[0] if len(features) else np.empty(0, object)
    if options:
        answers = choose_options(opened, asked, shapes, examples, field, radius, reporter)
    else:
        evidence = Evidence.of(opened, asked, yes, no, reporter, anywhere=True)
        answers = yes_or_no(yes_shares(evidence, shapes, radius, reporter))
        if save_question:
            evidence.question.save(save_question)
    columns = answers.columns(certainty)
    counts = {name: int((columns["answer"] == name).sum()) for name in answers.names}
    unseen = int(np.isnan(columns["confidence"]).sum())
    unsure = len(features) - unseen - sum(counts.values())
    said = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    reporter.info(
        f"“{asked.title}”: {said}, {unsure:,} unsure, {unseen:,} "
        f"{'with none of these in sight' if options else 'not seen'}."
    )
    if not output:
        return with_columns(features, "", columns)
    names = write_with_columns(features, "", columns, Path(output), reporter)
    return Answers(Path(output), asked.title, names, counts, unsure, unseen)
