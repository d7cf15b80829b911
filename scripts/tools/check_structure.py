"""Checks the rules of CONTRIBUTING.md on which code may depend on which, and on where SQL lives."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each shared library, and the others that it may include. A program may include any of them.
LIBRARIES = {
    "lib": set(),
    "schemas": {"lib"},
    "common": {"lib", "schemas"},
    "bus": {"lib", "schemas", "common"},
    "db": {"lib", "schemas", "common"},
}
PROGRAM_DIRECTORIES = ["cli", "gateway", "guest", "services"]
DATABASE_USERS = {"db", "services/api", "services/scheduler"}

INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
QUERY = re.compile(r"\bdb_(execute|count|exists|query\w*|search|defer|batch_\w+)\(")
TABLE = re.compile(r"^CREATE TABLE (\w+)", re.MULTILINE)
WRITE = re.compile(r'\b(?:INSERT INTO|UPDATE|DELETE FROM)[\s"\\]+(\w+)')
ENUM_NAME = re.compile(r'\bX\(\w+, "(\w+)"\)')
# A lifecycle column that is compared with, or assigned, a quoted name or a list of them.
COMPARISON = re.compile(
    r"\b(state|desired|prior_state|kind|type|source_type|snapshot_type)"
    r"""[\s"\\]*(?:=|<>|(?:NOT )?IN)[\s"\\]*('\w+'|\('[^)]*\))"""
)

# The states of these tables have no enum, because only SQL decides anything by them.
OTHER_STATES = {
    "sessions": {"pending", "open", "closed", "revoked"},
    "snapshots": {"creating", "ready", "failed"},
}

Sources = dict[Path, str]


def component_of(path: Path) -> str:
    return "/".join(path.parts[:2]) if path.parts[0] == "services" else path.parts[0]


def check_layers(sources: Sources) -> Iterator[str]:
    for path, text in sources.items():
        component = component_of(path)
        allowed = LIBRARIES.get(component, set(LIBRARIES)) | {component}
        if component not in DATABASE_USERS:
            allowed -= {"db"}
        for included in INCLUDE.findall(text):
            if component_of(Path(included)) not in allowed:
                yield f"{path}: {component} may not include {included}"


def check_cycles(sources: Sources) -> Iterator[str]:
    """A module is a .c file together with its header."""
    graph: dict[Path, set[Path]] = {}
    for path, text in sources.items():
        module = path.with_suffix("")
        headers = {
            Path(name).with_suffix("") for name in INCLUDE.findall(text) if name[-2:] == ".h"
        }
        graph.setdefault(module, set()).update(headers - {module})
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield "include cycle: " + " -> ".join(map(str, cycle))
            graph[cycle[0]].remove(cycle[1])


def check_sql(sources: Sources) -> Iterator[str]:
    migrations = Path("schemas/migrations").glob("*.sql")
    tables = {name for path in migrations for name in TABLE.findall(path.read_text())}
    for path, text in sources.items():
        if path.parts[0] != "db" and path.parts[:2] != ("lib", "postgres") and QUERY.search(text):
            yield f"{path}: SQL belongs in db/"
        for table in tables.intersection(WRITE.findall(text)):
            if path.with_suffix("") != Path("db", table):
                yield f"{path}: only db/{table}.c and its header may write to {table}"


def check_sql_names(sources: Sources) -> Iterator[str]:
    """The compiler cannot see a misspelled state, kind or type inside the text of a statement."""
    names = set(ENUM_NAME.findall(sources[Path("schemas/lifecycle.h")]))
    build_states = ENUM_NAME.findall(sources[Path("schemas/build_state.h")])
    states = names.union(build_states, *OTHER_STATES.values())
    for path, text in sources.items():
        if path.parts[0] != "db":
            continue
        for column, values in COMPARISON.findall(text):
            for value in re.findall(r"'(\w+)'", values):
                if value not in (states if column == "state" else names):
                    yield f"{path}: '{value}' is not a known value of the column {column}"


def main() -> int:
    directories = [*LIBRARIES, *PROGRAM_DIRECTORIES]
    paths = sorted(path for directory in directories for path in Path(directory).rglob("*.[ch]"))
    sources = {path: path.read_text() for path in paths}
    checks = [check_layers, check_cycles, check_sql, check_sql_names]
    problems = [problem for check in checks for problem in check(sources)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
