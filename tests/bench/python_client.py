"""What the Python client adds to a command, and the memory in which it moves a large file.

scripts/test --bench python_client [--rounds N] [--mib N]
"""

import argparse
import asyncio
import filecmp
import os
import subprocess
import sys
import time
from collections import defaultdict

from support.contract import REPOSITORY
from support.stack import Stack

from bench.client import Client
from bench.samples import percentile

SOURCE = REPOSITORY / "python"
MAXIMUM_ADDED_MS = 2
MAXIMUM_MEMORY_MIB = 50
# Each is a whole process, which prints its peak resident size in KiB.
TRANSFERS = {
    "blocking": """
box = berth.Sandbox.get(sys.argv[1])
box.files.upload("in", "file")
box.files.download("file", "out")
""",
    "asyncio": """
async def main():
    box = await berth.AsyncSandbox.get(sys.argv[1])
    await box.files.upload("in", "file")
    await box.files.download("file", "out")
asyncio.run(main())
""",
}
PRINT_PEAK = 'print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])'


async def time_commands(api, sandbox_id, rounds):
    """Returns the milliseconds of `true` by each client. They take turns, in a changing order."""
    sys.path.insert(0, str(SOURCE))
    import berth

    plain = Client(api)
    blocking = berth.Client(api.url, api.token).sandboxes.get(sandbox_id)
    asynchronous = await berth.AsyncClient(api.url, api.token).sandboxes.get(sandbox_id)
    clients = [
        ("http.client", lambda: plain.run(sandbox_id, "true")),
        ("blocking", lambda: blocking.run(["true"], check=True)),
        ("asyncio", lambda: asynchronous.run(["true"], check=True)),
    ]
    samples = defaultdict(list)
    for _ in range(rounds):
        clients.append(clients.pop(0))
        for name, run in clients:
            began = time.perf_counter()
            if asyncio.iscoroutine(call := run()):
                await call
            samples[name].append((time.perf_counter() - began) * 1000)
    return samples


def verdict(figure, maximum):
    return f"at most {maximum}: {'met' if figure <= maximum else 'MISSED'}"


def report_commands(samples):
    print(f"\n{'A command, ms':16}{'p50':>8}{'p90':>8}{'added':>8}")
    baseline = percentile(samples["http.client"], 50)
    for name, times in sorted(samples.items()):
        added = percentile(times, 50) - baseline
        note = "" if name == "http.client" else f"{added:8.2f}  {verdict(added, MAXIMUM_ADDED_MS)}"
        print(f"{name:16}{percentile(times, 50):8.2f}{percentile(times, 90):8.2f}{note}")


def report_transfers(stack, sandbox, mib):
    with open(stack.home / "in", "wb") as file:
        for _ in range(mib):
            file.write(os.urandom(1 << 20))
    environment = {**stack.environment, "PYTHONPATH": str(SOURCE)}
    print(f"\n{mib} MiB up and down, peak resident MiB")
    for name, transfer in TRANSFERS.items():
        program = f"import asyncio, berth, sys\n{transfer}\n{PRINT_PEAK}"
        command = [sys.executable, "-c", program, sandbox.id]
        peak = int(subprocess.check_output(command, cwd=stack.home, env=environment)) / 1024
        assert filecmp.cmp(stack.home / "in", stack.home / "out", shallow=False)
        print(f"{name:16}{peak:8.1f}  {verdict(peak, MAXIMUM_MEMORY_MIB)}")
        (stack.home / "out").unlink()
        sandbox.sh("rm file")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=600, help="0 leaves the commands out")
    parser.add_argument("--mib", type=int, default=1024, help="0 leaves the file out")
    options = parser.parse_args()
    with Stack("--pool", "0") as stack, stack.api.create() as sandbox:
        stack.api.operate("POST", f"{sandbox.path}:disable_snapshots")
        if options.rounds:
            report_commands(asyncio.run(time_commands(stack.api, sandbox.id, options.rounds)))
        if options.mib:
            report_transfers(stack, sandbox, options.mib)


if __name__ == "__main__":
    main()
