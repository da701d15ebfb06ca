"""Charts. Each `plot_` function is called without `axes`, and returns an SVG document."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from semindex.evaluation.matching import Float64Array
from semindex.formats.terminal import replace_unprintable
from semindex.numeric.jit import IntArray

_GRAY = "#8a93a0"
_MAX_NAME_LENGTH = 32
_MAX_MARKED_POINT_COUNT = 11  # a curve with more points has no markers
_LEGEND_ROW_COUNT = 18
_COLOR_CYCLE_LENGTH = 10
_MARKERS = "osD^v"
_RC_PARAMS: Any = {
    "text.parse_math": False,  # a label's name may contain dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GRAY,
    "axes.grid": True,
    "grid.color": "#eceff3",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


def _render_as_svg[**Arguments](
    draw_chart: Callable[Concatenate[Axes, Arguments], None],
) -> Callable[Arguments, str]:
    @wraps(draw_chart)
    def render_chart(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        svg = io.StringIO()
        # The browser renders the text, so a glyph may be missing from Matplotlib's font.
        with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings(action="ignore"):
            figure = Figure((5.8, 3.7), layout="constrained")
            draw_chart(figure.subplots(), *args, **kwargs)
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return svg.getvalue()

    return render_chart


@_render_as_svg
def plot_curves(
    axes: Axes,
    curves: Mapping[str, Float64Array],
    x_label: str,
    y_label: str,
    *,
    show_diagonal: bool = False,
) -> None:
    """Plot named curves in the unit square. Each has the shape (points, 2)."""
    if show_diagonal:
        axes.plot([0, 1], [0, 1], ":", color=_GRAY)
    artists = []
    for points in curves.values():
        marker = "o" if len(points) <= _MAX_MARKED_POINT_COUNT else ""
        artists += axes.plot(*points.T, marker=marker, markersize=4)
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    _add_legend(axes, artists, list(curves))


@_render_as_svg
def plot_frequency_bars(
    axes: Axes, band_names: Sequence[str], f1_by_method: Mapping[str, Sequence[float]]
) -> None:
    """Plot each method's F1 in each band of label frequency."""
    bar_width = 0.8 / len(f1_by_method)
    first_centers = np.arange(len(band_names)) - 0.4 + bar_width / 2
    artists = [
        axes.bar(first_centers + i * bar_width, f1_scores, bar_width)
        for i, f1_scores in enumerate(f1_by_method.values())
    ]
    axes.set_xticks(range(len(band_names)), band_names)
    axes.set(xlabel="Training documents with the label", ylabel="Micro-F1", ylim=(0, 1))
    axes.grid(False, axis="x")
    _add_legend(axes, artists, list(f1_by_method))


@_render_as_svg
def plot_throughput(axes: Axes, points: Mapping[str, tuple[float, float]]) -> None:
    """Plot each method's (documents per second, F1). The marker changes when the colors repeat."""
    artists = []
    for i, (throughput, f1) in enumerate(points.values()):
        marker = _MARKERS[i // _COLOR_CYCLE_LENGTH % len(_MARKERS)]
        artists.append(axes.scatter(throughput, f1, color=f"C{i}", marker=marker))
    _add_legend(axes, artists, list(points))
    throughputs = [throughput for throughput, _ in points.values()]
    x_min = min(throughputs) / 2
    x_max = max(throughputs) * 2
    axes.set(xlabel="Documents a second", ylabel="Micro-F1", xscale="log")
    axes.set_xlim(x_min, x_max)
    axes.set_xticks([], minor=True)
    ticks = np.outer(10.0 ** np.arange(-1, 8), [1, 3]).ravel()
    ticks = ticks[(x_min < ticks) & (ticks < x_max)]
    axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])


@_render_as_svg
def plot_critical_difference(
    axes: Axes, mean_ranks: Mapping[str, float], critical_difference: float
) -> None:
    """Plot Demšar's diagram: a row for each method, and a bar for each maximal tied group."""
    names = sorted(mean_ranks, key=mean_ranks.__getitem__)
    ranks = np.array([mean_ranks[name] for name in names])
    rows = np.arange(len(names))
    axes.vlines(ranks, -1, rows, _GRAY, linewidth=0.7)
    axes.scatter(ranks, rows, zorder=3)
    bar_y = -1.0
    last_covered_index = 0
    last_indices = np.searchsorted(ranks, ranks + critical_difference, "right") - 1
    for first_index, last_index in enumerate(last_indices):
        if last_index > max(first_index, last_covered_index):
            bar_y -= 0.45
            last_covered_index = last_index
            bar_ends = ranks[[first_index, last_index]] + [-0.04, 0.04]
            axes.plot(bar_ends, [bar_y, bar_y], "#1c2430", linewidth=3)
    axes.set_yticks(rows, [f"{_truncate_name(name)} ({mean_ranks[name]:.1f})" for name in names])
    axes.set_xticks(rows + 1)
    axes.set(xlabel="Mean rank", xlim=(0.7, len(names) + 0.3), ylim=(len(names) - 0.4, bar_y - 0.6))
    axes.grid(False, axis="x")
    axes.figure.set(size_inches=(8, 1 + 0.24 * (len(names) - bar_y)))


@_render_as_svg
def plot_label_map(
    axes: Axes,
    coordinates: Float64Array,
    cluster_indices: IntArray,
    frequencies: IntArray,
    names: list[str],
) -> None:
    """Plot a point for each label. A name that would overlap an earlier one is omitted."""
    axes.figure.set(size_inches=(11, 6))
    coordinates = (coordinates - coordinates.min(axis=0)) / (np.ptp(coordinates, axis=0) + 1e-9)
    areas = 15 + 250 * np.sqrt(frequencies / frequencies.max())
    colors = [f"C{cluster_index}" for cluster_index in cluster_indices]
    axes.scatter(coordinates[:, 0], coordinates[:, 1], areas, color=colors, alpha=0.6, linewidths=0)
    text_boxes: list[tuple[float, float, float]] = []
    for (x, y), name in zip(coordinates.tolist(), map(_truncate_name, names), strict=True):
        half_width = 0.004 * len(name)
        if all(
            abs(x - other_x) > half_width + other_half_width or abs(y - other_y) > 0.045
            for other_x, other_y, other_half_width in text_boxes
        ):
            axes.annotate(name, (x, y), (0, 6), textcoords="offset points", ha="center", size=8)
            text_boxes.append((x, y, half_width))
    axes.set(xlim=(-0.1, 1.1), ylim=(-0.04, 1.06))
    axes.axis("off")


def _add_legend(axes: Axes, artists: list[Any], names: list[str]) -> None:
    if len(names) > 1:
        axes.legend(
            artists,
            list(map(_truncate_name, names)),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=len(names) // _LEGEND_ROW_COUNT + 1,
        )


def _truncate_name(name: str) -> str:
    if len(name) > _MAX_NAME_LENGTH:
        name = f"{name[: _MAX_NAME_LENGTH - 1]}…"
    return replace_unprintable(name)
