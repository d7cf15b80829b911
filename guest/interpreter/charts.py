"""The data of a matplotlib figure, from which a client can draw the chart itself."""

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
    """A box plot is drawn as loose lines, so its figures are noted as it is made."""
    draw = Axes.bxp

    @functools.wraps(draw)
    def draw_and_note(axes: Any, bxpstats: list[Chart], *arguments: Any, **named: Any) -> Any:
        artists = draw(axes, bxpstats, *arguments, **named)
        for median, figures in zip(artists["medians"], bxpstats, strict=False):
            median.box_figures = figures
        return artists

    Axes.bxp = draw_and_note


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
    places = [float(place) for place in axis.get_majorticklocs()]
    return dict(zip(places, axis.get_major_formatter().format_ticks(places), strict=True))


def _reader(axis: Any) -> Callable[[float], object]:
    """Turns a place on an axis back into the value that was plotted."""
    match _scale(axis):
        case "datetime" if getattr(axis, "freq", None):  # pandas counts in periods
            return lambda place: Period(ordinal=int(place), freq=axis.freq).start_time.isoformat()
        case "datetime":
            return lambda place: num2date(place).replace(tzinfo=None).isoformat()
        case "categorical":
            labels = _tick_labels(axis)
            return lambda place: labels.get(place, place)
    return float


def _category(labels: dict[float, str], place: float) -> str:
    """The label of the tick that a bar or box stands at, or else its place."""
    nearest = min(labels, key=lambda tick: abs(tick - place), default=None)
    if nearest is None:
        return f"{place:g}"
    is_numeric = re.fullmatch(r"[-\N{MINUS SIGN}]?[\d.]+", labels[nearest])
    is_number_line = is_numeric and float(labels[nearest].replace("\N{MINUS SIGN}", "-")) == nearest
    return f"{place:g}" if is_number_line else labels[nearest]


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
    # Rules such as axhline's are placed on the axes and not among the data.
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]
    series = [(_name(line, "Line", i), line.get_xydata()) for i, line in enumerate(lines)]
    return _points(axes, "line", [(label, points) for label, points in series if len(points)])


def _scatter(axes: Any) -> Chart | None:
    clouds = [each for each in axes.collections if isinstance(each, PathCollection)]
    series = [(_name(cloud, "Group", i), cloud.get_offsets()) for i, cloud in enumerate(clouds)]
    return _points(axes, "scatter", series)


def _bar(axes: Any) -> Chart | None:
    groups = [each for each in axes.containers if isinstance(each, BarContainer)]
    if not groups:
        return None
    elements = []
    lies = groups[0].orientation == "horizontal"
    labels = _tick_labels(axes.yaxis if lies else axes.xaxis)
    for index, group in enumerate(groups):
        for bar, value in zip(group, group.datavalues, strict=True):
            label = _category(labels, bar.get_center()[1 if lies else 0])
            elements.append({"label": label, "group": _name(group, "Group", index), "value": value})
    titles = _axis_titles(axes)
    if lies:  # a client takes x for the categories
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
    for median in (line for line in axes.lines if hasattr(line, "box_figures")):
        (x1, y1), (x2, y2) = median.get_xydata()
        axis, place = (axes.xaxis, (x1 + x2) / 2) if y1 == y2 else (axes.yaxis, (y1 + y2) / 2)
        figures = {field: median.box_figures.get(key) for field, key in BOX_FIELDS.items()}
        elements.append({"label": _category(_tick_labels(axis), place), **figures})
    if not elements:
        return None
    return {"type": "box_and_whisker", **_axis_titles(axes), "elements": elements}


def _describe_axes(axes: Any) -> Chart:
    # Lines come late, since other kinds of chart have some too.
    found = (read(axes) for read in (_pie, _box, _bar, _line, _scatter))
    chart = next(filter(None, found), None) or {"type": "unknown", "elements": []}
    return {**chart, "title": axes.get_title() or None}


def describe(figure: Any) -> Chart | None:
    try:
        charts = [_describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    except Exception:  # a figure can hold anything, and its picture is still of use
        return None
    if len(charts) > 1:
        return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}
    return charts[0] if charts else None
