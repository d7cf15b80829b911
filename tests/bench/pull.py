"""The first interpreter sandbox after `berth template pull`, beside later unpooled ones.

scripts/test --bench pull [--rounds N] [CASE...]
"""

import os
import shlex
import shutil
import time
from concurrent.futures import ProcessPoolExecutor

from e2b_code_interpreter import Sandbox
from support.cluster import Host, shared_cache
from support.waiting import eventually

from bench.options import parse_options
from bench.samples import percentile

TEMPLATE = "code-interpreter-v1"
TIMEOUT_SECONDS = 600


def seconds_of(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def pull(host):
    """The template comes from the shared cache, because making it needs the package sources."""
    name = f"templates/{TEMPLATE}"
    shutil.copytree(shared_cache() / name, host.cache / name, copy_function=os.link)
    host.cli("template", "pull", TEMPLATE)


def pull_and_then_start_the_stack(host):
    host.down()
    pull(host)
    host.up()


CASES = {"running": pull, "stopped": pull_and_then_start_the_stack}


def time_create(host):
    """Creates a sandbox as a program for E2B does, and runs a cell in it."""
    eventually(lambda: not host.vms())
    began = time.perf_counter()
    with Sandbox.create(request_timeout=TIMEOUT_SECONDS) as sandbox:
        created = time.perf_counter()
        assert sandbox.run_code("6 * 7", request_timeout=TIMEOUT_SECONDS).text == "42"
        return created - began, time.perf_counter() - began


def measure(case, rounds):
    """Returns the seconds that the case took, and those of each sandbox after it."""
    with Host("--pool", "0") as host:
        exports = shlex.split(host.cli("env").stdout.decode(), comments=True)
        os.environ.update(word.split("=", 1) for word in exports if "=" in word)
        # The SDK's first call is slow, whatever the template.
        Sandbox.create("seed", request_timeout=TIMEOUT_SECONDS).kill()
        preparation = seconds_of(CASES[case], host)
        return preparation, [time_create(host) for _ in range(1 + rounds)]


def report(results):
    print(f"\n{'':32}{'first, ms':>12}{'later p50, ms':>16}{'ratio':>8}")
    for case, (preparation, samples) in results.items():
        print(f"{case} stack: ready in {preparation:.0f} s")
        for title, (first, *later) in zip(
            ("create", "create and first cell"), zip(*samples, strict=True), strict=True
        ):
            usual = percentile(later, 50)
            print(f"  {title:30}{first * 1000:12.0f}{usual * 1000:16.0f}{first / usual:8.2f}")


def main():
    options = parse_options(__doc__, CASES, "case", 5, "of later sandboxes")
    results = {}
    for case in options.chosen:
        # The SDK keeps trusting the first stack's certificate authority, so each has a process.
        with ProcessPoolExecutor(1) as process:
            results[case] = process.submit(measure, case, options.rounds).result()
    report(results)


if __name__ == "__main__":
    main()
