"""The API's route tables, read from its source, so that a test of every route misses none."""

import re
from functools import cache
from typing import NamedTuple

from support.contract import REPOSITORY

TABLE = re.compile(r"struct route (\w+)\[\] = \{(.*?)\{0\},?\s*\};", re.S)
ROW = re.compile(r'\{"([A-Z*]+)",\s+"([^"]*)",\s+\w+,\s+([A-Z0-9_]+)')


class Route(NamedTuple):
    table: str
    method: str
    pattern: str
    access: str

    def __str__(self):
        return f"{self.method} {self.pattern}"


@cache
def routes():
    """Returns every route. One that is served under several prefixes gets the first."""
    source = "".join(path.read_text() for path in (REPOSITORY / "services/api").rglob("*.c"))
    tables = dict(TABLE.findall(source))
    surfaces = re.search(r"surfaces\[\] = \{(.*?)\n\};", source, re.S)[1]
    prefixes = {t: prefix for prefix, t in reversed(re.findall(r'\{"([^"]*)", (\w+)', surfaces))}
    assert prefixes.keys() == tables.keys()
    assert all(len(ROW.findall(rows)) == rows.count('{"') for rows in tables.values())
    return [
        Route(table, method, prefixes[table] + pattern, access)
        for table, rows in sorted(tables.items())
        for method, pattern, access in ROW.findall(rows)
    ]
