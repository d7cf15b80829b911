"""The event tap, against a real Prometheus and OpenTelemetry's own schema."""

import base64
import json
import os
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
import yaml
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support.clients.bus import Bus
from support.contract import REPOSITORY
from support.prepared import PreparedStack
from support.stack import free_port
from support.waiting import eventually

MONITORING = REPOSITORY / "k8s/monitoring"
VARIABLE = "a-value-that-no-tap-may-show"


class Collector(BaseHTTPRequestHandler):
    """Refuses the first export, as a collector that is starting would."""

    exports = []
    is_ready = False

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        takes = Collector.is_ready and self.headers["X-Key"] == "k" and self.path == "/v1/traces"
        Collector.is_ready = True
        self.exports.extend([body.decode()] * takes)
        self.send_response(200 if takes else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


def exported_spans():
    """(service, span). OTLP's JSON differs from protobuf's only in having ids in hex."""

    def to_base64(match):
        return f'{match[1]}"{base64.b64encode(bytes.fromhex(match[2])).decode()}"'

    for text in list(Collector.exports):
        text = re.sub(r'("(?:traceId|spanId|parentSpanId)":)"(\w+)"', to_base64, text)
        for group in json_format.Parse(text, ExportTraceServiceRequest()).resource_spans:
            names = {item.key: item.value.string_value for item in group.resource.attributes}
            yield from ((names["service.name"], span) for span in group.scope_spans[0].spans)


@pytest.fixture(scope="module")
def tapped():
    """A stack in which a sandbox has been made, denied, checkpointed and rolled back in vain."""
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{free_port()}"
        url = f"http://127.0.0.1:{collector.server_port}/v1/traces"
        options = ("--metrics-address", address, "--otlp-url", url, "--otlp-header", "X-Key: k")
        with PreparedStack("--pool", "1", *options) as stack:
            stack.metrics = address
            stack.created = stack.api.operate(
                "POST", "/sandboxes", {"env": {"A": VARIABLE}, "network_policy": {}}
            )
            path = f"/sandboxes/{stack.created['target_id']}"
            stack.cli("exec", stack.created["target_id"], "--", "curl", "-s", "203.0.113.1")
            stack.api.operate("POST", f"{path}:checkpoint")
            stack.failed = stack.api.operate(
                "POST", f"{path}:rollback", {"snapshot_name": "x"}, "failed"
            )
            yield stack
        collector.shutdown()


@pytest.fixture(scope="module")
def prometheus(tapped, tmp_path_factory):
    """A function that asks a Prometheus which scrapes the tap."""
    home, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [
            {"job_name": "berth", "static_configs": [{"targets": [tapped.metrics]}]}
        ],
    }
    (home / "prometheus.yml").write_text(yaml.dump(configuration))
    session = requests.Session()
    session.trust_env = False

    def ask(route, **parameters):
        answer = session.get(f"http://{address}/api/v1/{route}", params=parameters).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def is_ready():
        return subprocess.run(
            ["promtool", "query", "instant", f"http://{address}", "up"], capture_output=True
        ).stdout.count(b"=> 1")

    with subprocess.Popen(
        [
            "prometheus",
            f"--web.listen-address={address}",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ],
        cwd=home,
    ) as server:
        try:
            eventually(is_ready)
            yield ask
        finally:
            server.terminate()


def value(prometheus, query):
    return sum(float(found["value"][1]) for found in prometheus("query", query=query)["result"])


def test_prometheus_reads_what_happened(tapped, prometheus):
    for query, expected in {
        'berth_operation_duration_seconds_count{kind="create_sandbox",state="succeeded"}': 1,
        'berth_operation_duration_seconds_count{kind="rollback_sandbox",state="failed"}': 1,
        'berth_hop_duration_seconds_count{service="berth-scheduler",event="sandbox.placed"}': 1,
        'berth_vm_claims_total{pool="hit"}': 1,
        "berth_node_memory_used_bytes": 512 << 20,
        'berth_egress_decisions_total{verdict="deny",protocol="http"}': 1,
        "berth_stored_bytes_total > bool 0": 1,
        "berth_store_free_bytes < bool berth_store_size_bytes": 1,
        "berth_bus_lag_seconds_count > bool 0": 1,
    }.items():
        eventually(lambda query=query, expected=expected: value(prometheus, query) == expected)
    page = tapped.api.session.get(f"http://{tapped.metrics}/metrics").text
    assert "sbx_" not in page
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)


def test_the_alerts_and_the_dashboard_ask_for_metrics_that_exist(tapped, prometheus):
    page = tapped.api.session.get(f"http://{tapped.metrics}/metrics").text
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]

    def evaluated():
        rules = prometheus("rules")["groups"][0]["rules"]
        return all(rule["health"] == "ok" for rule in rules) and rules

    for query in queries + [rule["query"] for rule in eventually(evaluated)]:
        prometheus("query", query=query.replace("$__rate_interval", "1m"))
        for name in re.findall(r"berth_\w+", query):
            assert f"# TYPE {re.sub('_(bucket|count)$', '', name)} " in page


def test_dropped_events_are_logged_and_counted(tapped):
    """The scheduler receives one decision again and again, faster than it can write."""
    sandbox = tapped.created["target_id"]
    with Bus(tapped.environment_of("berth-scheduler")) as bus:
        bus.subscribe("berth.*.egress.*.decided")
        assert not bus.errors()
        tapped.cli("exec", sandbox, "--", "curl", "-s", "203.0.113.2")
        decision = next(bus.messages())

        def counted():
            for _ in range(4000):
                bus.publish(*decision)
            assert not bus.errors()
            page = tapped.api.session.get(f"http://{tapped.metrics}/metrics").text
            return 'dropped_events_total{service="berth-scheduler",cause="audit_full",}' in page

        eventually(counted, interval=0.5)
    assert re.search(r"dropped \d+ events: audit_full", tapped.log())


def test_alerts_fire(tmp_path):
    series = {
        'berth_node_report_timestamp_seconds{node="a"}': "0x20",
        "berth_snapshot_upload_failures_total": "0+1x20",
        'berth_store_free_bytes{node="a"}': "1x20",
        'berth_store_size_bytes{node="a"}': "100x20",
        'berth_events_total{type="node.lost"}': "0x15 1x5",
    }
    firing = [
        "BerthNodeSilent",
        "BerthUploadsFailing",
        "BerthStoreNearlyFull",
        "BerthSandboxesLost",
    ]
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": "19m",
                "exp_samples": samples,
            }
        ],
    }
    (tmp_path / "test.yaml").write_text(
        yaml.dump({"rule_files": [str(MONITORING / "alerts.yaml")], "tests": [case]})
    )
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yaml"], check=True)


def test_each_operation_is_a_trace(tapped):
    def trace_of(operation):
        wanted = operation["id"].removeprefix("op_").replace("-", "")
        return eventually(
            lambda: [item for item in exported_spans() if item[1].trace_id.hex() == wanted]
        )

    (_, whole), *hops = trace_of(tapped.created)
    assert whole.name == "create_sandbox" and not whole.parent_span_id
    assert [(service, span.name) for service, span in hops] == [
        ("berth-scheduler", "sandbox.placed"),
        ("berth-node", "vm.claimed"),
        ("berth-gateway", "network.ready"),
        ("berth-node", "sandbox.running"),
        ("berth-scheduler", "operation.finished"),
    ]
    assert {span.parent_span_id for _, span in hops} == {whole.span_id}
    assert len({span.span_id for _, span in hops}) == 5 and len(whole.span_id) == 8
    ends = [whole.start_time_unix_nano, *(span.end_time_unix_nano for _, span in hops)]
    assert [span.start_time_unix_nano for _, span in hops] == ends[:-1]
    assert whole.end_time_unix_nano == ends[-1]

    status = trace_of(tapped.failed)[0][1].status
    assert status.code == status.STATUS_CODE_ERROR and "no snapshot" in status.message


def test_the_log_is_json_and_nothing_shows_a_variable(tapped):
    def logged():
        return [json.loads(line) for line in tapped.log().splitlines() if line.startswith("{")]

    eventually(lambda: any(event.get("trace") == tapped.failed["id"] for event in logged()))
    assert VARIABLE not in tapped.log() + "".join(Collector.exports)


def test_the_tap_can_neither_block_the_system_nor_publish(tapped):
    tap = tapped.pid_of("berth-tap")
    with open(f"/proc/{tap}/environ") as environment:
        token = re.search(r"BERTH_NATS_CREDENTIAL=[^.]+\.([^.]+)", environment.read())[1]
    assert json.loads(base64.urlsafe_b64decode(token + "=="))["nats"]["pub"] == {"deny": [">"]}
    os.kill(tap, signal.SIGSTOP)
    try:
        with tapped.api.create() as sandbox:
            assert sandbox.sh("echo fine") == "fine"
    finally:
        os.kill(tap, signal.SIGCONT)
