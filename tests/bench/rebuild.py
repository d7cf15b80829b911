"""An unchanged rebuild of a Dockerfile with ten steps, by Berth and by `docker build`.

scripts/test --bench rebuild
"""

import sys
import tempfile
import time
from pathlib import Path

from support import buildkit
from support.stack import Stack

from bench.samples import percentile

ROUNDS = 10
MAXIMUM_RATIO = 2
STEPS = ["WORKDIR /app", "ENV A=b", "COPY a .", "COPY b .", *(f"RUN echo > {n}" for n in range(6))]


def write_project(project, steps):
    (project / "Dockerfile").write_text("\n".join(["ARG BASE", "FROM $BASE", *steps]))
    for name in "a", "b":
        (project / name).write_text(name)


def milliseconds(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def compare(stack, docker, home):
    project = home / "project"
    project.mkdir()
    (home / "oci.tar").write_bytes(buildkit.base_image().oci_archive())

    def with_berth():
        base = f"--build-arg=BASE=oci-archive:{home}/oci.tar"
        return stack.cli("template", "build", "rebuilt", project, base).stderr.decode()

    def with_docker():
        buildkit.docker_build(docker, "--tag=rebuilt", project).check_returncode()

    write_project(project, STEPS)
    times = [(milliseconds(with_berth), milliseconds(with_docker)) for _ in range(ROUNDS + 1)]
    ours, theirs = (percentile(side, 50) for side in zip(*times[1:], strict=True))
    verdict = "met" if ours <= MAXIMUM_RATIO * theirs else "MISSED"
    print(f"unchanged: Berth {ours:.0f} ms, Docker {theirs:.0f} ms")
    print(f"ratio {ours / theirs:.2f}, at most {MAXIMUM_RATIO}: {verdict}")

    write_project(project, [*STEPS[:-1], "RUN echo changed"])
    log = with_berth().splitlines()
    run = [line for line in log if line.startswith("[") and not line.endswith("(cached)")]
    print(f"a changed last step runs {run}: {'met' if len(run) == 1 else 'MISSED'}")


def main():
    if not buildkit.is_installed():
        sys.exit(buildkit.MISSING)
    with (
        tempfile.TemporaryDirectory() as home,
        Stack("--pool", "0") as stack,
        buildkit.engine_with_base(Path(home)) as docker,
    ):
        compare(stack, docker, Path(home))


if __name__ == "__main__":
    main()
