"""The code interpreter of the built-in template code-interpreter-v1."""

import base64
import json

import pytest
from support.api import Sandbox
from support.clients.interpreter import TEMPLATE, Interpreter
from support.guest import act
from support.waiting import eventually

pytestmark = pytest.mark.heavy

PYTHON_DRAWS = """
import multiprocessing, numpy, platform, random, ssl, tempfile
[random.random(), numpy.random.rand(), ssl.RAND_bytes(8), tempfile.mktemp(), platform.node()]
"""
NODE_DRAWS = """
import crypto from "crypto";
[Math.random(), crypto.randomBytes(8).toString("hex"), crypto.randomUUID(), crypto.randomInt(2**47)]
"""


@pytest.fixture(scope="module")
def interpreter(api):
    with api.create(template=TEMPLATE) as sandbox:
        yield Interpreter(sandbox)


def chart_of(interpreter, code):
    (result,) = interpreter.results(f"import matplotlib.pyplot as plt\n{code};")
    assert base64.b64decode(result["png"]).startswith(b"\x89PNG")
    return result["chart"]


def draws(interpreter):
    return [
        *interpreter.results(PYTHON_DRAWS)[0]["json"],
        *interpreter.results(NODE_DRAWS, language="js")[0]["json"],
        interpreter.run("echo $RANDOM $RANDOM $RANDOM", language="bash").output(),
    ]


def test_a_new_sandbox_is_loaded_and_unused_and_shares_nothing(api, interpreter):
    with api.create(template=TEMPLATE) as sandbox:
        other = Interpreter(sandbox)
        assert sandbox.record()["resources"]["memory_mib"] == 2048
        first = other.run(
            "import sys\n"
            "print({'numpy', 'pandas', 'matplotlib.pyplot'} <= set(sys.modules), repr(_), Out)"
        )
        assert (first.count, first.output()) == (1, "True '' {}\n")
        key = "bytes(multiprocessing.current_process().authkey)"
        mine, theirs = (
            [*each.results(PYTHON_DRAWS)[0]["json"], each.value(key), *each.context_ids()[:2]]
            for each in (interpreter, other)
        )
        assert all(a != b for a, b in zip(mine, theirs, strict=True)), (mine, theirs)


@pytest.mark.slow
def test_variables_survive_suspend_and_fork_but_random_numbers_differ(api):
    with api.create(template=TEMPLATE) as sandbox:
        parent = Interpreter(sandbox)
        seeded = parent.new_context()
        parent.run("import random; random.seed(7)", context_id=seeded)
        for language, code in (("python", "x = 41"), ("js", "let x = 41"), ("bash", "x=41")):
            parent.results(code, language=language)
        draws(parent)
        with Sandbox(api, *act(sandbox, "fork")["sandbox_ids"]) as fork:
            child = Interpreter(fork)
            mine, theirs = draws(parent), draws(child)
            assert all(a != b for a, b in zip(mine, theirs, strict=True)), (mine, theirs)
            for each in (parent, child):
                assert each.value("random.random()", context_id=seeded) == "0.32383276483316237"
            act(fork, "suspend")
            act(fork, "wake")
            assert child.value("x + 1") == child.value("x + 1", language="js") == "42"
            assert child.run("echo $x", language="bash").output() == "41\n"


def test_output_results_and_errors(interpreter):
    execution = interpreter.run(
        "import os, sys\nprint('é\\u2028')\nos.system('echo child')\n!echo bang\n"
        "print('oops', file=sys.stderr)\ndisplay('shown')\n{'a': [1, float('nan')]}"
    )
    assert (execution.output(), execution.output("stderr")) == ("é\u2028\nchild\nbang\n", "oops\n")
    shown, main = execution.all("result")
    assert (shown["text"], shown["is_main_result"]) == ("shown", False)
    assert main["json"] == {"a": [1, None]}
    assert interpreter.value("import asyncio\nawait asyncio.sleep(0, 5)") == "5"
    assert interpreter.run("print('x' * 5_000_000)").output() == "x" * 5_000_000 + "\n"
    for code, name in {
        "1 / 0": "ZeroDivisionError",
        "def": "SyntaxError",
        "input()": "EOFError",
        "%nothing": "UsageError",
        "exit()": "SystemExit",
    }.items():
        error = interpreter.run(code).error
        assert error["name"] == name and name in error["traceback"], error


def test_tables_and_images(interpreter):
    (table,) = interpreter.results(
        "import pandas\n"
        "pandas.DataFrame({'n': [1.5, None], 'day': pandas.to_datetime(['2024-01-02', None])})"
    )
    assert table["data"] == {"n": [1.5, None], "day": ["2024-01-02T00:00:00", None]}
    assert "<table" in table["html"]
    images = interpreter.results(
        "from PIL import Image\nimage = Image.new('RGB', (2, 2))\n"
        "image.show()\nimage.save('/tmp/a.png')\nimage"
    )
    assert [bool(result["png"]) for result in images] == [True] * 3


def test_charts(interpreter):
    chart = chart_of(
        interpreter,
        "import datetime\nfigure, ((a, b), (c, d)) = plt.subplots(2, 2)\nfigure.suptitle('All')\n"
        "a.plot([datetime.date(2024, 1, 2)], ['up'], label='mood'); a.set_xlabel('Time (days)')\n"
        "b.barh(['x', 'y'], [3, 4]); b.set_xlabel('Count')\n"
        "c.pie([3, 1], labels=['most', 'rest'])\n"
        "d.boxplot([[1, 2, 3, 4, 50]], tick_labels=['box'])",
    )
    line, bar, pie, box = chart["elements"]
    assert (chart["type"], chart["title"]) == ("superchart", "All")
    assert (line["x_scale"], line["y_scale"], line["x_unit"]) == ("datetime", "categorical", "days")
    assert line["elements"] == [{"label": "mood", "points": [["2024-01-02T00:00:00", "up"]]}]
    assert [(each["label"], each["value"]) for each in bar["elements"]] == [("x", 3), ("y", 4)]
    assert bar["y_label"] == "Count"
    assert [(each["label"], each["angle"]) for each in pie["elements"]] == [
        ("most", 270),
        ("rest", 90),
    ]
    assert [(e["label"], e["median"], e["outliers"]) for e in box["elements"]] == [("box", 3, [50])]


def test_a_chart_of_a_time_series(interpreter):
    days = "pandas.date_range('2024-01-01', periods=2)"
    chart = chart_of(interpreter, f"import pandas; pandas.Series([5, 6], {days}).plot()")
    assert chart["elements"][0]["points"] == [
        ["2024-01-01T00:00:00", 5],
        ["2024-01-02T00:00:00", 6],
    ]


@pytest.mark.slow
def test_the_other_libraries_work(interpreter):
    (figure,) = interpreter.results(
        "import openpyxl, plotly.graph_objects as go, scipy, seaborn, sklearn.linear_model\n"
        "go.Figure(go.Bar(y=[1, 2])).show()"
    )[-1:]
    assert figure["extra"]["application/vnd.plotly.v1+json"]["data"][0]["y"] == [1, 2]


@pytest.mark.slow
def test_javascript_and_typescript(interpreter):
    interpreter.results(
        "import os, { EOL as end } from 'os'\nconst { a, b: [c] } = { a: 1, b: [2] }\n"
        "class K { n = twice(c) }\nfunction twice(n) { return 2 * n }",
        language="js",
    )
    again = "const a = await Promise.resolve(5); a + new K().n + os.type() + end"
    assert interpreter.value(again, language="js") == "9Linux\n"
    interpreter.sandbox.sh("mkdir -p node_modules; echo 'exports.n = 7' > node_modules/mine.js")
    assert interpreter.value("require('mine').n", language="js") == "7"
    assert interpreter.run("null.x", language="js").error["name"] == "TypeError"
    assert interpreter.run("let = = 1", language="js").error["name"] == "SyntaxError"
    interpreter.results("import path from 'path'; const n: number = 3", language="ts")
    assert interpreter.value("path.sep + n", language="ts") == "/3"


def test_bash(interpreter):
    interpreter.results("cd /tmp; declare -a list=(a 'b c'); f() { echo $1; }", language="bash")
    execution = interpreter.run('f "$PWD"; echo "${list[1]}" >&2; (exit 3)', language="bash")
    assert (execution.output(), execution.output("stderr")) == ("/tmp\n", "b c\n")
    assert execution.error["value"] == "3"


@pytest.mark.parametrize(
    "language, code",
    [
        ("python", "import os; print(os.getenv('A', '-'), os.getenv('B', '-'))"),
        ("js", "console.log(process.env.A ?? '-', process.env.B ?? '-')"),
        ("bash", 'echo "${A--}" "$(printenv B || echo -)"'),
    ],
)
def test_environment(interpreter, language, code):
    def seen(environment, **overrides):
        fields = {"language": language, "environment": environment, "env_vars": overrides}
        return interpreter.run(code, **fields).output()

    assert seen({"A": "it's $(x)"}) == "it's $(x) -\n"
    assert seen({"A": "1"}, A="2", B='"; é') == '2 "; é\n'
    assert seen({"A": "1"}) == "1 -\n"
    assert seen({}) == "- -\n"


@pytest.mark.parametrize(
    "language, code, check",
    [
        ("python", "kept = 1; print(1)\nwhile True: pass", "print(kept)"),
        ("js", "kept = 1; console.log(1); for (;;);", "console.log(kept)"),
        ("js", "kept = 1; console.log(1); await new Promise(() => {})", "console.log(kept)"),
        ("bash", "kept=1; echo 1; while :; do sleep 1000; done", "echo $kept"),
    ],
)
def test_output_streams_and_disconnecting_interrupts(interpreter, language, code, check):
    with interpreter.open(code, language=language) as response:
        events = (json.loads(line) for line in response.iter_lines(chunk_size=None))
        assert any(event["type"] == "stdout" for event in events)
    assert interpreter.run(check, language=language).output() == "1\n"


def test_contexts(interpreter):
    context = interpreter.new_context(cwd="/etc")
    assert interpreter.context_ids()[-1] == context
    assert interpreter.value("import os; own = os.getcwd(); own", context_id=context) == "/etc"
    assert interpreter.run("own").error["name"] == "NameError"
    interpreter.request("POST", f"/contexts/{context}/restart")
    assert interpreter.run("own", context_id=context).error["name"] == "NameError"
    died = interpreter.run("import os; print('bye'); os._exit(1)", context_id=context)
    assert died.output() == "bye\n" and "variables are lost" in died.error["value"]
    assert interpreter.value("1 + 1", context_id=context) == "2"
    interpreter.request("DELETE", f"/contexts/{context}")
    interpreter.request("POST", "/execute", 404, json={"code": "1", "context_id": context})


@pytest.mark.parametrize(
    "path, body, cause",
    [
        ("/execute", b"{", "not JSON"),
        ("/execute", b"{}", "code is required"),
        ("/execute", b'{"code": "1", "language": "cobol"}', "cobol is not supported"),
        ("/execute", b'{"code": "1", "language": "js", "context_id": "x"}', "Only one"),
        ("/execute", b'{"code": "1", "env_vars": {"A=": "1"}}', "env_vars"),
        ("/contexts", b'{"cwd": "/nowhere"}', "/nowhere is not a directory"),
    ],
)
def test_bad_requests(interpreter, path, body, cause):
    assert cause in interpreter.request("POST", path, 400, data=iter([body])).text


def test_the_traffic_token_manages_contexts_but_runs_no_code(api, interpreter):
    key = {"X-API-Key": api.token}
    url = f"{api.url}/sandboxes/{interpreter.sandbox.id}/connect"
    reply = api.session.post(url, headers=key, json={"timeout": 3600}).json()

    def status(path, token):
        headers = {"Host": f"49999-{reply['sandboxID']}", "E2B-Traffic-Access-Token": token}
        return api.session.post(api.url + path, headers=headers, json={"code": "1"}).status_code

    assert status("/contexts", reply["trafficAccessToken"]) == 200
    assert status("/contexts", "wrong") == 403
    assert status("/execute", reply["trafficAccessToken"]) == 401


@pytest.mark.slow
def test_a_killed_server_comes_back(interpreter):
    sandbox = interpreter.sandbox
    sandbox.sh("kill -9 $(pgrep -fx 'python3 -m interpreter')", user="root")
    eventually(lambda: sandbox.exec("curl", "-sf", "127.0.0.1:49999/health").exit_code == 0, 120)
    assert interpreter.value("1 + 1", language="js") == "2"
