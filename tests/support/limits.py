"""docs/reference/limits.md, as numbers."""

import re
from functools import cache

from support.contract import REPOSITORY

SECOND = 1000
UNITS = {
    **{"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "ms": 1, "s": SECOND},
    **{"minute": 60 * SECOND, "h": 3600 * SECOND, "hour": 3600 * SECOND, "day": 86400 * SECOND},
}
QUANTITY = re.compile(rf"(?<![\w.])(\d+(?:,\d{{3}})*)(?: ?({'|'.join(UNITS)})s?\b)?")


def quantities(text):
    """Returns each number in the text, in bytes, in milliseconds or as a count."""
    return [int(n.replace(",", "")) * UNITS.get(unit, 1) for n, unit in QUANTITY.findall(text)]


@cache
def rows():
    """Each limit's value, as it is written."""
    page = (REPOSITORY / "docs/reference/limits.md").read_text()
    cells = re.findall(r"^\| (.+?) \| (.+?) \|", page, re.M)
    cells = [cell for cell in cells if cell[0] != "Limit"]
    assert len(dict(cells)) == len(cells), "two rows have one name"
    return dict(cells)


def limit(name, index=0):
    return quantities(rows()[name])[index]
