"""A container image of PostgreSQL, made from the host's own programs."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.stack import POSTGRES
from support.templates import Image, busybox

START = f"""#!/bin/sh
[ -e /data/base ] || {{ cp -R /initial/. /data && chown -R postgres /data && chmod 700 /data; }}
chmod 1777 /tmp
exec su postgres -c 'exec {POSTGRES}/postgres -D /data -h "*" -k /tmp'
"""


def read_tree(top, prefix):
    return {
        f"{prefix}/{path.relative_to(top)}": None if path.is_dir() else path.read_bytes()
        for path in sorted(top.rglob("*"))
    }


def initial_database():
    """initdb would take an emulated guest minutes."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.chown(directory, "postgres")
        command = [POSTGRES / "initdb", "-N", "--no-locale", "--wal-segsize=1", directory]
        subprocess.run(command, user="postgres", cwd="/", check=True, capture_output=True)
        files = read_tree(Path(directory), "initial")
    files["initial/postgresql.conf"] = b"shared_buffers = 16MB\njit = off\n"
    files["initial/pg_hba.conf"] = b"host all all all trust\n"
    return files


def postgres_image():
    programs = [POSTGRES / "postgres", POSTGRES / "psql"]
    needed = subprocess.check_output(["ldd", *programs], text=True)
    paths = {*programs, *map(Path, re.findall(r"(/\S+) \(", needed))}
    zones = Path("/usr/share/postgresql", POSTGRES.parent.name, "timezonesets")
    layer = {
        **busybox(),
        **{str(path)[1:]: path.read_bytes() for path in sorted(paths)},
        **read_tree(zones, str(zones)[1:]),
        **initial_database(),
        "etc/passwd": b"root:x:0:0::/:/bin/sh\npostgres:x:70:70::/:/bin/sh\n",
        "tmp": None,
        str(POSTGRES.with_name("lib"))[1:]: None,
        "start": START.encode(),
    }
    return Image(layer, Cmd=["/start"], Env=[f"PATH=/bin:{POSTGRES}"])
