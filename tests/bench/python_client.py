"""What the Python client adds to a command, and the memory in which it moves a large file.

scripts/test --bench python_client [--rounds N] [--mib N]
"""

import argparse
import asyncio
import filecmp
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict

from support.contract import REPOSITORY
from support.stack import Stack

from bench.client import Client
from bench.samples import percentile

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


def install(directory):
    """Installs the client with its dependencies, for this process and its children."""
    options = ["--quiet", "--no-index", "--find-links", os.environ["BERTH_TEST_WHEELS"]]
    pip = [sys.executable, "-m", "pip", "install", *options, "--target", directory, REPOSITORY]
    subprocess.run(pip, check=True)
    sys.path.insert(0, directory)


def run_with_key(client, sandbox_id):
    """A plain call with an idempotency key, which shows the server's part of what is added."""
    headers = {"Authorization": f"Bearer {client.token}", "Idempotency-Key": str(uuid.uuid4())}
    path = f"/v1/sandboxes/{sandbox_id}:exec"
    client.connection.request("POST", path, b'{"command": ["true"]}', headers)
    assert json.load(client.connection.getresponse())["exit_code"] == 0


async def time_commands(api, sandbox_id, rounds):
    """Returns the milliseconds of `true` by each client. They take turns, in a random order."""
    import berth

    plain, with_key = Client(api), Client(api)
    blocking = berth.Client(api.url, api.token).sandboxes.get(sandbox_id)
    asynchronous = await berth.AsyncClient(api.url, api.token).sandboxes.get(sandbox_id)
    clients = [
        ("http.client", lambda: plain.run(sandbox_id, "true")),
        ("http.client, key", lambda: run_with_key(with_key, sandbox_id)),
        ("blocking", lambda: blocking.run(["true"], check=True)),
        ("asyncio", lambda: asynchronous.run(["true"], check=True)),
    ]
    samples = defaultdict(list)
    for _ in range(rounds):
        random.shuffle(clients)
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
        note = "" if name == "http.client" else f"{added:8.2f}"
        if not name.startswith("http.client"):
            note += f"  {verdict(added, MAXIMUM_ADDED_MS)}"
        print(f"{name:16}{percentile(times, 50):8.2f}{percentile(times, 90):8.2f}{note}")


def report_transfers(stack, sandbox, mib, packages):
    with open(stack.home / "in", "wb") as file:
        for _ in range(mib):
            file.write(os.urandom(1 << 20))
    environment = {**stack.environment, "PYTHONPATH": packages}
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
    with tempfile.TemporaryDirectory() as packages:
        install(packages)
        with Stack("--pool", "0") as stack, stack.api.create() as sandbox:
            stack.api.operate("POST", f"{sandbox.path}:disable_snapshots")
            if options.rounds:
                report_commands(asyncio.run(time_commands(stack.api, sandbox.id, options.rounds)))
            if options.mib:
                report_transfers(stack, sandbox, options.mib, packages)


if __name__ == "__main__":
    main()
