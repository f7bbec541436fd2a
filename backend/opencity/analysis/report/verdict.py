"""A prediction's findings in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from opencity.io.html import readable

_BASELINES = {"dummy": "Giving every place the same guess", "coordinates": "Copying the nearest labels"}
_INPUTS = {
    "image": "each feature's own image",
    "surroundings": "the surroundings",
    "covers": "shares of land cover",
    "height": "height",
    "size": "size",
    "phrases": "the scores of phrases",
}
_COVERAGE_BAND = 0.85, 0.95
_OVERCONFIDENT = 0.1
_FEW_LABELS = 50
_RARE_CLASS = 5
_MANY_UNFAMILIAR = 0.1


def verdict(report: Mapping[str, Any]) -> list[str]:
    """Return one verdict with its figure, and then the findings behind it."""
    spatial = report["spatial"]
    random = report["random"]
    gaps = report.get("gaps")
    measured = f"{_figure(spatial)}. {_comparison(spatial)}"
    if spatial["pictures_help"]:
        headline = f"The images help. In a new district, expect {measured}"
    elif random["pictures_help"]:
        headline = f"The images are shown to help only between labels. Held-out districts gave {measured}"
    else:
        headline = f"The images are not shown to help. Held-out districts gave {measured}"
    lines = [
        headline,
        f"Between labels, learning from 30% of them gave {_figure(random)}. {_comparison(random)}",
    ]
    if gaps and gaps["share"] is not None:
        lines.append(
            f"{gaps['share']:.0%} of the new predictions lie within {gaps['within_metres']:,.0f} m of a "
            "label. They fill gaps, if the labels are a fair sample. For any others, go by the headline."
        )
    if "coverage" in spatial:
        shares = [fold["coverage"] for fold in spatial["folds"]]
        lines.append(
            f"In held-out districts the 90% intervals held {spatial['coverage']:.0%} of the true values: "
            f"from {min(shares):.0%} to {max(shares):.0%}, depending on the district."
        )
    else:
        lines.append(
            f"In held-out districts the model was {spatial['mean_probability']:.0%} sure on average, "
            f"and {spatial['accuracy']:.0%} right."
        )
    lines.append(
        "More labels should help: the error still fell when their number was last doubled."
        if report["more_labels_help"]
        else "The learning curve gives no sign that more labels of this kind would help."
    )
    if len(report.get("inputs_tried", ())) > 1:
        lines.append(_choice_of_inputs(report))
    return lines


def cautions(report: Mapping[str, Any]) -> list[str]:
    """Return what a user must not miss."""
    spatial = report["spatial"]
    lines = []
    if report["saved_model"]:
        lines.append(
            "The figures come from where this model was trained. Another city or survey may fare worse."
        )
    if report.get("ignores_size"):
        lines.append(
            "The model learnt from sizes, but these features are of another size than the labelled ones. "
            "Their sizes are ignored, so expect a greater error."
        )
    if report["unfamiliar"] > _MANY_UNFAMILIAR * report["covered"]:
        lines.append(f"{report['unfamiliar']:,} features look unlike anything that was learnt from.")
    if not spatial["pictures_help"]:
        where = "in new districts" if report["random"]["pictures_help"] else "here"
        lines.append(f"The images add nothing {where} that validation can show. Do not rely on them there.")
    if "coverage" in spatial and not _COVERAGE_BAND[0] <= spatial["coverage"] <= _COVERAGE_BAND[1]:
        side = "narrow" if spatial["coverage"] < _COVERAGE_BAND[0] else "wide"
        lines.append(
            f"The 90% intervals covered {spatial['coverage']:.0%} in new districts: they are too {side}."
        )
    if "accuracy" in spatial and spatial["mean_probability"] - spatial["accuracy"] > _OVERCONFIDENT:
        lines.append("In new districts the probabilities are too high. Use them only to rank.")
    if report["labels"] < _FEW_LABELS:
        lines.append(f"With {report['labels']} labels, every figure is itself uncertain.")
    if rare := [name for name, count in report["classes"].items() if count < _RARE_CLASS]:
        lines.append(f"These categories have fewer than {_RARE_CLASS} labels: {', '.join(rare)}.")
    return lines


def _choice_of_inputs(report: Mapping[str, Any]) -> str:
    chosen = [_INPUTS[name] for name in report["inputs"]]
    others = [_INPUTS[name] for name in report["inputs_tried"] if name not in report["inputs"]]
    rest = f" It also tried {_listed(others)}." if others else ""
    return f"Validation chose to learn from {_listed(chosen)}.{rest}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _figure(found: Mapping[str, Any]) -> str:
    """Return the figure with its confidence interval, which the random split and some saved models lack."""
    if "accuracy" in found:
        ends = [f"{end:.0%}" for end in found.get("accuracy_range", ())]
        return f"an accuracy of {found['accuracy']:.0%}{_interval(ends)}"
    ends = [readable(end) for end in found.get("mae_range", ())]
    ranks = "" if found["spearman"] is None else f" and a rank correlation of {found['spearman']:.2f}"
    return f"a mean error of {readable(found['mae'])}{_interval(ends)}{ranks}"


def _comparison(found: Mapping[str, Any]) -> str:
    rival = found["best_baseline"]
    ends = [_change(end) for end in found.get("gain_range", ())]
    if "accuracy" in found:
        figure = f"has an accuracy of {found[rival]['accuracy']:.0%}, and the model's Brier score"
    else:
        figure = f"has a mean error of {readable(found[rival]['mae'])}, and the model's"
    return f"{_BASELINES[rival]} {figure} is {_change(found['gain'])}{_interval(ends)}."


def _change(gain: float) -> str:
    return f"{abs(gain):.0%} {'lower' if gain >= 0 else 'higher'}"


def _interval(ends: Sequence[str]) -> str:
    return f" (90% confidence: {' to '.join(ends)})" if ends else ""
