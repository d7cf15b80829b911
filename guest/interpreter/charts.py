"""Extracts the data of a matplotlib figure, so that a client can draw the chart itself."""

import functools
import re
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.category import UnitData
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.dates import num2date
from matplotlib.patches import Wedge
from pandas import Period

Chart = dict[str, Any]

BOX_FIELDS = {
    "min": "whislo",
    "first_quartile": "q1",
    "median": "med",
    "third_quartile": "q3",
    "max": "whishi",
    "outliers": "fliers",
}


def install() -> None:
    """Records each box plot's statistics as it is drawn, because only plain lines remain later."""
    draw = Axes.bxp

    @functools.wraps(draw)
    def draw_and_record(axes: Any, bxpstats: list[Chart], *arguments: Any, **keywords: Any) -> Any:
        artists = draw(axes, bxpstats, *arguments, **keywords)
        for median, statistics in zip(artists["medians"], bxpstats, strict=False):
            median.box_statistics = statistics
        return artists

    Axes.bxp = draw_and_record


def _name(artist: Any, kind: str, index: int) -> str:
    label = str(artist.get_label() or "_")
    return f"{kind} {index}" if label.startswith("_") else label


def _axis_titles(axes: Any) -> Chart:
    titles: Chart = {}
    for letter, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = re.search(r"\s\((.+?)\)|\[(.+?)\]", label)
        titles[f"{letter}_label"] = label or None
        titles[f"{letter}_unit"] = unit and (unit[1] or unit[2])
    return titles


def _scale(axis: Any) -> str:
    # The converters of dates have no base class in common.
    if re.search("Date|Period", type(axis.get_converter()).__name__):
        return "datetime"
    return "categorical" if isinstance(axis.get_units(), UnitData) else str(axis.get_scale())


def _tick_labels(axis: Any) -> dict[float, str]:
    positions = [float(position) for position in axis.get_majorticklocs()]
    return dict(zip(positions, axis.get_major_formatter().format_ticks(positions), strict=True))


def _reader(axis: Any) -> Callable[[float], object]:
    """Returns a function that converts an axis position back to the plotted value."""
    match _scale(axis):
        case "datetime" if getattr(axis, "freq", None):  # pandas counts in periods
            return lambda position: Period(
                ordinal=int(position), freq=axis.freq
            ).start_time.isoformat()
        case "datetime":
            return lambda position: num2date(position).replace(tzinfo=None).isoformat()
        case "categorical":
            labels = _tick_labels(axis)
            return lambda position: labels.get(position, position)
    return float


def _category(labels: dict[float, str], position: float) -> str:
    """Returns the label of the tick at a bar or box, or else its position."""
    nearest = min(labels, key=lambda tick: abs(tick - position), default=None)
    if nearest is None:
        return f"{position:g}"
    is_numeric = re.fullmatch(r"[-\N{MINUS SIGN}]?[\d.]+", labels[nearest])
    is_number_line = is_numeric and float(labels[nearest].replace("\N{MINUS SIGN}", "-")) == nearest
    return f"{position:g}" if is_number_line else labels[nearest]


def _points(axes: Any, kind: str, series: list[tuple[str, Any]]) -> Chart | None:
    if not series:
        return None
    chart = {"type": kind, **_axis_titles(axes)}
    read_x, read_y = _reader(axes.xaxis), _reader(axes.yaxis)
    for letter, axis, read in (("x", axes.xaxis, read_x), ("y", axes.yaxis, read_y)):
        labels, scale = _tick_labels(axis), _scale(axis)
        chart[f"{letter}_scale"] = scale
        chart[f"{letter}_ticks"] = [read(at) if scale == "datetime" else at for at in labels]
        chart[f"{letter}_tick_labels"] = list(labels.values())
    chart["elements"] = [
        {
            "label": label,
            "points": [(read_x(x), read_y(y)) for x, y in points.tolist() if None not in (x, y)],
        }
        for label, points in series
    ]
    return chart


def _line(axes: Any) -> Chart | None:
    # Skip lines such as axhline's, which use axes coordinates and are not data.
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]
    series = [(_name(line, "Line", i), line.get_xydata()) for i, line in enumerate(lines)]
    return _points(axes, "line", [(label, points) for label, points in series if len(points)])


def _scatter(axes: Any) -> Chart | None:
    groups = [each for each in axes.collections if isinstance(each, PathCollection)]
    series = [(_name(group, "Group", i), group.get_offsets()) for i, group in enumerate(groups)]
    return _points(axes, "scatter", series)


def _bar(axes: Any) -> Chart | None:
    groups = [each for each in axes.containers if isinstance(each, BarContainer)]
    if not groups:
        return None
    elements = []
    is_horizontal = groups[0].orientation == "horizontal"
    labels = _tick_labels(axes.yaxis if is_horizontal else axes.xaxis)
    for index, group in enumerate(groups):
        for bar, value in zip(group, group.datavalues, strict=True):
            label = _category(labels, bar.get_center()[1 if is_horizontal else 0])
            elements.append({"label": label, "group": _name(group, "Group", index), "value": value})
    titles = _axis_titles(axes)
    if is_horizontal:  # clients expect the categories on x
        titles = {"yx"["xy".index(key[0])] + key[1:]: title for key, title in titles.items()}
    return {"type": "bar", **titles, "elements": elements}


def _pie(axes: Any) -> Chart | None:
    elements = [
        {"label": w.get_label(), "angle": round(abs(float(w.theta2 - w.theta1)), 4), "radius": w.r}
        for w in axes.patches
        if isinstance(w, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


def _box(axes: Any) -> Chart | None:
    elements = []
    for median in (line for line in axes.lines if hasattr(line, "box_statistics")):
        (x1, y1), (x2, y2) = median.get_xydata()
        axis, position = (axes.xaxis, (x1 + x2) / 2) if y1 == y2 else (axes.yaxis, (y1 + y2) / 2)
        statistics = {field: median.box_statistics.get(key) for field, key in BOX_FIELDS.items()}
        elements.append({"label": _category(_tick_labels(axis), position), **statistics})
    if not elements:
        return None
    return {"type": "box_and_whisker", **_axis_titles(axes), "elements": elements}


def _describe_axes(axes: Any) -> Chart:
    # Lines are tried late, because other kinds of chart contain lines too.
    found = (read(axes) for read in (_pie, _box, _bar, _line, _scatter))
    chart = next(filter(None, found), None) or {"type": "unknown", "elements": []}
    return {**chart, "title": axes.get_title() or None}


def describe(figure: Any) -> Chart | None:
    try:
        charts = [_describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    except Exception:  # a figure can contain anything, and its image is still useful
        return None
    if len(charts) > 1:
        return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}
    return charts[0] if charts else None
