"""Measures the console's list of sandboxes in Chromium, with many sandboxes on record.

They are suspended sandboxes that exist only as rows in the database. All times are from the page's
own clock, and end with the frame that shows the result.
"""

import argparse
import shutil
from statistics import median

from playwright.sync_api import sync_playwright
from support.clients.browser import Console
from support.stack import Stack

ROUNDS = 9
BUSY_SECONDS = 10
INSERT = """
INSERT INTO sandboxes (id, org_id, name, state, desired, template, source, vcpu, memory_mib,
                       disk_mib, env, metadata)
SELECT 'sbx_' || lpad(to_hex(n), 32, '0')::uuid, orgs.id, 'task-' || n, 'suspended', 'suspended',
       'seed', 'none', 1, 512, 8192, '{{}}', jsonb_build_object('team', 'team-' || n % 50)
FROM generate_series(1, {count}) n, orgs WHERE orgs.name = '{org}'"""
HELPERS = """
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
const rows = () => document.querySelectorAll("tbody tr").length;"""
OPEN = f"""async () => {{ {HELPERS}
    location.hash = "#/secrets";
    while (!document.querySelector(".empty")) await painted();
    const start = performance.now();
    location.hash = "#/sandboxes";
    while (!rows()) await painted();
    await painted();
    return performance.now() - start;
}}"""
FILTER = f"""async (text) => {{ {HELPERS}
    const [input, start] = [document.querySelector("input"), performance.now()];
    input.value = text;
    input.dispatchEvent(new Event("input"));
    await painted();
    return [performance.now() - start, rows()];
}}"""
# Has the list reloaded as often as a busy organization's events would, and times the frames.
BUSY = f"""async (seconds) => {{ {HELPERS}
    const {{ refresh }} = await import("/console/live.js");
    const gaps = [];
    for (let last = performance.now(), end = last + seconds * 1000; last < end; ) {{
        refresh();
        await painted();
        gaps.push(performance.now() - last);
        last = performance.now();
    }}
    return Math.max(...gaps);
}}"""


def measure(stack, count):
    api = stack.new_organization("console-bench")
    stack.sql(INSERT.format(count=count, org="console-bench"))
    with sync_playwright() as playwright:
        console = Console(
            playwright.chromium.launch(executable_path=shutil.which("chromium")), api.url
        )
        console.sign_in(api)
        page = console.page
        samples = {"Open the list": [page.evaluate(OPEN) for _ in range(ROUNDS)]}
        for _ in range(ROUNDS):
            for title, text in (("Filter to a few rows", "team=team-49"), ("Clear the filter", "")):
                milliseconds, rows = page.evaluate(FILTER, text)
                assert rows == min(200, (count + 1) // 50 if text else count)
                samples.setdefault(title, []).append(milliseconds)
        for title, times in samples.items():
            print(f"{title}: median {median(times):.0f} ms, worst {max(times):.0f} ms")
        print(f"Longest frame under constant reloads: {page.evaluate(BUSY, BUSY_SECONDS):.0f} ms")
        console.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--count", type=int, default=1000, choices=range(1, 1001), metavar="1..1000"
    )
    options = parser.parse_args()
    with Stack() as running:
        measure(running, options.count)
