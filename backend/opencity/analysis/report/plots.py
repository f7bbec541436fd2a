"""The reports' plots, as SVG. The viewer sets their text, so any script that it can show works."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import pairwise
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from opencity.io.html import readable
from opencity.options.palettes import PLOT

_BLUE, _ORANGE, _GREY = PLOT
_MAX_DOTS = 40_000
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "opencity",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "legend.frameon": False,
}

P = ParamSpec("P")


def _plot(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, bytes]:
    """Make a function that draws on axes into one that returns the image."""

    @wraps(draw)
    def picture(*args: P.args, **options: P.kwargs) -> bytes:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|constrained_layout")
            figure = Figure((4.8, 3.9), layout="constrained")
            file = io.BytesIO()
            draw(figure.add_subplot(), *args, **options)
            figure.savefig(file, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
        return file.getvalue()

    return picture


@_plot
def roc(axes: Axes, scores: np.ndarray, truth: np.ndarray) -> None:
    some = _some(len(scores))
    axes.plot(*roc_curve(truth[some], scores[some])[:2], color=_BLUE)
    axes.plot([0, 1], [0, 1], "--", color=_GREY)
    axes.set(xlabel="Share of the others taken by mistake", ylabel="Share of the true cases found")


@_plot
def histograms(axes: Axes, scores: np.ndarray, truth: np.ndarray, threshold: float | None) -> None:
    edges = np.histogram_bin_edges(scores, int(np.clip(np.sqrt(len(scores)), 5, 50))).tolist()
    for chosen, label, colour in ((~truth, "Others", _GREY), (truth, "True cases", _BLUE)):
        axes.hist(scores[chosen], edges, color=colour, alpha=0.6, label=label)
    if threshold is not None:
        axes.axvline(threshold, color=_ORANGE, label="Best threshold")
    axes.set(xlabel="Score", ylabel="Count")
    axes.locator_params(axis="x", nbins=6)
    axes.legend()


@_plot
def scatter(
    axes: Axes, truth: np.ndarray, estimates: np.ndarray, labels: tuple[str, str], same: bool
) -> None:
    """`same` draws the line on which the two agree."""
    some = _some(len(truth))
    size = np.clip(4000 / len(some), 1, 18)
    axes.scatter(truth[some], estimates[some], size, _BLUE, alpha=0.55, linewidths=0, rasterized=True)
    if same:
        axes.axline((truth[0], truth[0]), slope=1, color=_GREY, linestyle="--")
    axes.set(xlabel=_short(labels[0], 60), ylabel=_short(labels[1], 50))
    axes.locator_params(axis="x", nbins=6)


@_plot
def confusion(axes: Axes, counts: np.ndarray, names: Sequence[str]) -> None:
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    short = [_short(name, 24) for name in names]
    size = min(9, 150 / len(names))
    axes.set_xticks(range(len(names)), short, rotation=35, ha="right", size=size)
    axes.set_yticks(range(len(names)), short, size=size)
    axes.set(xlabel="Estimated", ylabel="True")
    points = min(8, 280 / len(names) / len(str(counts.max())))
    for (row, column), count in np.ndenumerate(counts if len(names) <= 12 else counts[:0]):
        ink = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=ink, size=points)


@_plot
def residual_map(axes: Axes, xy: np.ndarray, residuals: np.ndarray, label: str) -> None:
    some = _some(len(xy))
    limit = float(np.quantile(np.abs(residuals), 0.95) or np.abs(residuals).max() or 1)
    (x, y) = xy[some].T
    size = np.clip(40_000 / len(some), 3, 28)
    norm = CenteredNorm(halfrange=limit)
    dots = axes.scatter(x, y, size, residuals[some], cmap="coolwarm", norm=norm, lw=0, rasterized=True)
    bar = axes.figure.colorbar(dots, label=_short(label, 50), shrink=0.8)
    bar.ax.set_ylim(0 if residuals.min() >= 0 else -limit, limit)
    axes.set_aspect("equal", "datalim")
    axes.locator_params(nbins=4)


@_plot
def curves(
    axes: Axes, x: Sequence[float], lines: Mapping[str, Sequence[float]], labels: tuple[str, str]
) -> None:
    for (name, y), colour in zip(lines.items(), (_BLUE, _GREY, _ORANGE), strict=False):
        axes.plot(x, y, "o-", color=colour, label=name)
    axes.set(xlabel=labels[0], ylabel=labels[1], xlim=(0, None), ylim=(0, None))
    axes.legend()


def bin_names(edges: np.ndarray) -> list[str]:
    """Return names for the bins that `edges` make."""
    ends = [readable(edge) for edge in edges.tolist()]
    return (
        [f"≤ {ends[0]}", *(f"{low} – {high}" for low, high in pairwise(ends)), f"> {ends[-1]}"]
        if ends
        else ["all"]
    )


def _some(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:_MAX_DOTS]


def _short(text: str, length: int) -> str:
    """Also drops the control characters that SVG cannot hold."""
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= length else text[: length - 1] + "…"
