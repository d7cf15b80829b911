"""Rich results: what IPython's formatters make of a value, in the fields that E2B's SDKs read."""

import base64
import datetime
import functools
import math
import os
from typing import Any

import numpy
import pandas
import PIL.Image
from IPython.core.formatters import BaseFormatter
from IPython.display import display
from matplotlib.figure import Figure

from . import charts

DATA = "application/vnd.berth.data"
CHART = "application/vnd.berth.chart"
JSON = "application/json"
FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/javascript": "javascript",
    JSON: "json",
    DATA: "data",
    CHART: "chart",
}
# A larger table is sent only as abbreviated text and HTML, without its data.
MAX_TABLE_CELLS = 1_000_000


def _plain(value: Any) -> Any:
    """Converts a value to types that JSON can represent."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, numpy.ndarray | numpy.number | numpy.bool_):
        return _plain(value.tolist())
    return str(value)


def event(bundle: dict[str, Any], is_main: bool) -> dict[str, Any]:
    """`bundle` maps MIME types to representations."""
    result: dict[str, Any] = {"type": "result", "is_main_result": is_main}
    for mime_type, representation in bundle.items():
        try:
            value = _plain(representation)
        except RecursionError:  # it contains itself, which only its text can show
            continue
        if mime_type in FIELDS:
            result[FIELDS[mime_type]] = value
        else:
            result.setdefault("extra", {})[mime_type] = value
    # As E2B does, a string is given without its quotes.
    text = result.get("text")
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        result["text"] = text[1:-1]
    return result


def _columns(table: Any) -> dict[Any, Any] | None:
    if table.size > MAX_TABLE_CELLS:
        return None
    return {name: column.tolist() for name, column in table.items()}


def _add_formatter(shell: Any, mime_type: str) -> Any:
    formatter = BaseFormatter(parent=shell.display_formatter, print_method="_repr_berth_")
    formatter._return_type = dict
    shell.display_formatter.formatters[mime_type] = formatter
    return formatter


def _display_images() -> None:
    """Makes PIL send an image as a result when it is shown or saved to a path."""
    save = PIL.Image.Image.save

    @functools.wraps(save)
    def save_and_display(image: Any, fp: Any, *arguments: Any, **keywords: Any) -> None:
        save(image, fp, *arguments, **keywords)
        if isinstance(fp, str | os.PathLike):
            display(image)

    PIL.Image.Image.save = save_and_display
    PIL.Image.Image.show = lambda image, title=None: display(image)


def install(shell: Any) -> None:
    _add_formatter(shell, DATA).for_type(pandas.DataFrame, _columns)
    _add_formatter(shell, CHART).for_type(Figure, charts.describe)
    for container in (dict, list):
        shell.display_formatter.formatters[JSON].for_type(container, lambda value: value)
    charts.install()
    _display_images()
    # By default pandas assumes a terminal, and fits tables to its width.
    pandas.set_option("display.max_columns", 20)
