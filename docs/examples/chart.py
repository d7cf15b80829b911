"""chart.py DATA.csv CHART.png: analyses a CSV in a sandbox through E2B's SDK, and saves a chart.

It sums the last column by the first. Run `eval "$(berth env)"` before it.
"""

import base64
import sys
from pathlib import Path

from e2b_code_interpreter import Sandbox  # type: ignore[import-untyped]

ANALYSIS = """
import matplotlib.pyplot as plt
import pandas as pd

table = pd.read_csv("data.csv", encoding="utf-8-sig")
totals = table.groupby(table.columns[0])[table.columns[-1]].sum()
print(totals.to_string())
totals.plot.bar(title=f"{totals.name} by {totals.index.name}")
plt.show()
"""

data, chart = map(Path, sys.argv[1:])
with Sandbox.create(request_timeout=600) as sandbox:
    sandbox.files.write("data.csv", data.read_bytes())
    execution = sandbox.run_code(ANALYSIS)
if execution.error:
    sys.exit(f"{execution.error.name}: {execution.error.value}")
print("".join(execution.logs.stdout), end="")
chart.write_bytes(base64.b64decode(execution.results[0].png))
