"""The first and the second `docker ps` in sandboxes from a pool of the template `docker`.

scripts/test --bench docker
"""

import time

from support.stack import Stack

from bench.client import Client
from bench.samples import percentile

ROUNDS = 10
MAXIMUM_RATIO = 2


def time_docker_ps(sandbox):
    began = time.perf_counter()
    assert sandbox.exec("docker", "ps").exit_code == 0
    return (time.perf_counter() - began) * 1000


def main():
    first, second = [], []
    with Stack("--pool", "0") as stack:
        stack.cli("pool", "set", "docker", "--min", "1", "--max", "1")
        for _ in range(ROUNDS):
            Client(stack.api).settle(1)
            with stack.api.create(template="docker") as sandbox:
                first.append(time_docker_ps(sandbox))
                second.append(time_docker_ps(sandbox))
    medians = percentile(first, 50), percentile(second, 50)
    ratio = medians[0] / medians[1]
    print("first {:.0f} ms, second {:.0f} ms".format(*medians))
    verdict = "met" if ratio <= MAXIMUM_RATIO else "MISSED"
    print(f"ratio {ratio:.2f}, at most {MAXIMUM_RATIO}: {verdict}")


if __name__ == "__main__":
    main()
