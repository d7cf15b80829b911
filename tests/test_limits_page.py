"""Holds docs/reference/limits.md against the code, both ways."""

import re

import pytest
from support.contract import REPOSITORY
from support.limits import SECOND, quantities, rows

# For each row that has numbers, where each comes from, in order: FILE:CONSTANT, or FILE:'TEXT' for
# the last number in some text of that file. A file may be named once for several that follow.
SOURCES = {
    "Connections": "api/client.c:DESCRIPTORS_PER_CLIENT",
    "Memory charged for a request": "api/budget.c:REQUEST_COST ALLOWANCE",
    "Streams of `/v1/events`": "bus/history.h:MAX_HISTORY_READERS",
    "Reads of files in snapshots": "api/budget.c:MAX_SNAPSHOT_READS snapshots/door.c:MAX_READERS",
    "Requests with no valid key or token": "api/anonymous.c:CLIENT_RATE ADDRESS_RATE BURST",
    "Delay of a client that exceeds that rate": "api/anonymous.c:MAX_DELAY",
    "E2B's signed URLs that name no sandbox": (
        "api/e2b/signature.c:MAX_SEARCHES_PER_SECOND MAX_TOKENS_TRIED"
    ),
    "Time to transfer a buffered or refused body": (
        "api/client.c:MIN_BYTES_PER_SECOND"
    ),
    "Time to send a WebSocket's `attach` frame": "api/attach.c:FIRST_FRAME_TIMEOUT",
    "A request that a port's service does not read": "api/proxy.c:UPLOAD_TIMEOUT",
    "Pause in a guest's response": "api/link.c:GUEST_TIMEOUT",
    "`Prefer: wait`, and E2B calls that wait": "api/operations.c:MAX_WAIT",
    "Request line and headers": "api/http.c:CONNECTION_MEMORY",
    "JSON body": "api/router.h:JSON_BODY LARGE_BODY",
    "JSON structure": "lib/json.c:MAX_DEPTH MAX_VALUES",
    "Unread body of a refused request": "api/http.c:MAX_DISCARDED_BODY_SIZE",
    "WebSocket message": "lib/net/websocket.c:MAX_MESSAGE_SIZE api/channel.c:MAX_FRAME_STRUCTURE_SIZE",
    "`Idempotency-Key`": "api/idempotency.c:MAX_KEY_LENGTH scheduler/retention.c:'24 hours'",
    "Page": "api/paging.c:MAX_LIMIT MAX_PAGE_SIZE api/e2b/views.c:MAX_PAGE_SIZE",
    "Name of a sandbox; label of a snapshot; E2B's name for one": (
        "api/create.c:MAX_NAME_LENGTH api/actions.c:MAX_LABEL_LENGTH api/e2b/snapshots.c:MAX_NAME_LENGTH"
    ),
    "Name of an organization or key; of a credential; of a template or tag": (
        "api/orgs.c:MAX_NAME_LENGTH api/credentials.h:MAX_CREDENTIAL_NAME_LENGTH"
        " api/releases.c:MAX_NAME_LENGTH"
    ),
    "Reference to a template": "api/templates.h:MAX_REFERENCE_LENGTH",
    "Variables": "api/input.c:MAX_VARIABLES MAX_KEY_LENGTH MAX_VARIABLE_LENGTH MAX_ENVIRONMENT_SIZE",
    "Metadata": "api/input.c:MAX_METADATA MAX_KEY_LENGTH MAX_METADATA_VALUE_LENGTH MAX_METADATA_SIZE",
    "Duration": "lib/clock.c:MAX_DURATION_MS",
    "Size": "common/shape.h:MAX_VCPUS MIN_MEMORY_MIB MAX_MEMORY_MIB MAX_DISK_MIB",
    "Unfinished operations": "api/operations.c:MAX_UNFINISHED",
    "Copies in a fork": "api/actions.h:MAX_COPIES",
    "Stages of an idle policy": "api/idle.c:MAX_STAGES",
    "Snapshots": "api/quota.c:MAX_CHECKPOINTS",
    "Sessions that are pending or open": "api/quota.c:MAX_SESSIONS",
    "Open ports": "api/quota.c:MAX_OPEN_PORTS api/ports.c:MAX_CLOSED_KEPT",
    "Connections to the guest": (
        "node/data.c:MAX_CONNECTIONS_PER_VM api/proxy.c:MAX_CONNECTIONS"
    ),
    "Warm VMs in a pool": "api/pools.c:MAX_VMS",
    "Command": "api/invocation.c:MAX_ARGUMENTS MAX_COMMAND_SIZE",
    "Path; user": "api/input.h:MAX_PATH_LENGTH MAX_USER_LENGTH",
    "Output of `:exec`": "api/exec.c:MAX_OUTPUT",
    "Records of processes that have ended": "guest/agent/process/process.c:MAX_ENDED ENDED_PROCESS_RETENTION",
    "Processes and their memory": "guest/agent/process/cgroup.c:RESERVED_TASKS RESERVED_MEMORY",
    "`files:read`, `files:write`": "api/transfer.c:MAX_PART_SIZE",
    "`files:write_batch`": "api/transfer.c:MAX_BATCH_ENTRIES MAX_BATCH_SIZE",
    "`files:list`": "api/files.c:MAX_ENTRIES MAX_LISTING_SIZE DEEPEST PAGE_ENTRIES",
    "E2B's list of processes": "api/e2b/process.c:MAX_LISTING_SIZE",
    "E2B's directory listing": "api/e2b/filesystem.c:MAX_ENTRIES MAX_LISTING_SIZE MAX_LISTING_DEPTH",
    "Files in an E2B upload": "api/e2b/transfer.c:MAX_FILES",
    "Changes that wait for E2B's polling watcher": "guest/agent/files/watch.c:MAX_BACKLOG_SIZE",
    "Reading files in a snapshot": "snapshots/reader/reader.c:MAX_MEMORY MAX_CPU_SECONDS",
    "The interpreter's requests": "guest/interpreter/web.py:LARGEST_BODY",
    "MCP's text": "api/mcp/tools.c:MAX_ARGUMENT_LENGTH api/mcp/excerpt.h:EXCERPT_SIZE",
    "MCP's images and lists": (
        "api/mcp/code.c:MAX_IMAGES MAX_IMAGE_SIZE api/mcp/branching.c:MAX_LISTED"
    ),
    "API keys; sign-ins of each": "api/quota.c:MAX_KEYS MAX_SIGN_INS",
    "Credentials": "api/quota.c:MAX_CREDENTIALS",
    "A credential": "api/credentials.c:MAX_VALUE_LENGTH MAX_HOSTS",
    "Labelled snapshots": "api/quota.c:MAX_LABELLED_SNAPSHOTS",
    "Releases of templates; tags": "api/quota.c:MAX_RELEASES MAX_TAGS",
    "Build contexts": "api/quota.c:MAX_CONTEXTS MAX_CONTEXT_GIB",
    "Unfinished builds": "api/builds.c:MAX_UNFINISHED",
    "Recipe": "api/build_recipe.h:MAX_STEPS api/releases.c:MAX_TAGS",
    "A step's command": "api/build_recipe.c:MAX_WORDS api/build_recipe.h:MAX_COMMAND_LENGTH",
    "Other text in a recipe; a registry's password": (
        "api/build_recipe.c:MAX_WORD_LENGTH MAX_PASSWORD_LENGTH"
    ),
    "One context": "api/build_contexts.c:MAX_CONTEXT_MIB",
    "Time for a step; for a build": "builder/sandbox.c:STEP_TIMEOUT scheduler/builds.c:'6 hours'",
    "Log": "api/build_log.c:MAX_OUTPUT_MIB MAX_LINE_LENGTH scheduler/builds.c:KEPT_FOR",
    "E2B's network rules": "api/e2b/network.c:MAX_ENTRIES MAX_ENTRY_LENGTH MAX_TRANSFORMS",
    "Policy": "api/policy.c:MAX_POLICY_SIZE common/network/policy.c:MAX_RULES MAX_PORTS MAX_TEXT_LENGTH",
    "Credential rules": "common/network/policy.c:MAX_CREDENTIAL_RULES MAX_BINDINGS MAX_METHODS",
    "TCP connections": "gateway/flow/flow_table.c:'[FLOW_TCP] = {512'",
    "UDP mappings": "gateway/flow/flow_table.c:'[FLOW_UDP] = {128' gateway/transport/udp.c:MAPPING_IDLE_TIMEOUT",
    "Look-ups in progress": "gateway/flow/flow_table.c:'[FLOW_LOOKUP] = {128'",
    "Flows on a node": "gateway/flow/flow_table.c:MAX_FLOWS_ON_NODE DESCRIPTORS_PER_FLOW",
    "DNS names remembered": "gateway/sandbox/synthetic_names.c:MAX_NAMES",
    "HTTP headers; TLS ClientHello": (
        "gateway/http/strict_http.c:MAX_HEAD_LENGTH MAX_HEADERS gateway/transport/client_hello.c:MAX_HELLO_LENGTH"
    ),
    "Rate of audit records": "gateway/sandbox/rate_limit.c:RATE_LIMIT_BURST RATE_LIMIT_INTERVAL_MS",
    "Audit records kept": "scheduler/egress.c:DECISIONS_KEPT",
    "History of events": "bus/history.c:MAX_HISTORY_SIZE",
    "Events queued for a service": "bus/connection.c:MAX_INBOX_MESSAGES",
    "Traces queued for the collector": "tap/otlp.c:MAX_WAITING",
    "Series of a metric": "tap/metrics.c:MAX_SERIES",
}
# Bounds of the API's that are not on the page, since no caller meets them before another.
OUT_OF_REACH = """
    build_work.c:MAX_KEY_LENGTH builds.h:MAX_LOG_LINES controls.c:MAX_BACKLOG_SIZE
    credentials.c:MAX_HOST_LENGTH events.c:MAX_FILTER_LENGTH idle.c:MAX_USES MAX_TIMEOUT_S
    input.h:MAX_SIGNAL_NUMBER link.c:MAX_POOLED_CONNECTIONS paging.c:MAX_CURSOR_LENGTH past.c:MAX_ID_LENGTH
    pools.c:MAX_ORG_LENGTH processes.c:MAX_PROCESSES sessions.c:MAX_WORD_LENGTH stats.c:MAX_FILE_LENGTH
    templates.c:MAX_NAME_LENGTH usage.c:MAX_SAMPLES
    e2b/envd.c:MAX_TIMEOUT_MS e2b/lifecycle.c:MAX_TERM_S
    e2b/process.c:MAX_WORD_LENGTH
    e2b/recipe.c:MAX_ARGUMENTS MAX_LABEL_LENGTH e2b/signature.c:MAX_URL_LENGTH
    e2b/views.c:MAX_WORD_LENGTH MAX_FILTER_LENGTH e2b/watch.c:MAX_ID_LENGTH MAX_COLLECTION_SIZE
    mcp/code.c:MAX_LINE_LENGTH mcp/scope.c:MAX_SCOPE_LIST_LENGTH mcp/tools.h:MAX_TOOL_PARAMETERS
"""
MACROS = {
    "KIB": lambda n: n << 10,
    "MIB": lambda n: n << 20,
    "SECONDS": lambda n: n * SECOND,
    "MINUTES": lambda n: n * 60 * SECOND,
}
SCALES = {"_MIB": 1 << 20, "_GIB": 1 << 30, "_SECONDS": SECOND}


def places(sources):
    path = None
    for file, name in re.findall(r"(?:(\S+):)?('[^']+'|\w+)", sources):
        homes = [REPOSITORY / home / file for home in ("", "services", "services/api")]
        path = next(home for home in homes if home.exists()) if file else path
        yield path, name


def value_of(path, name):
    source = re.sub(r'"\s+"', "", path.read_text())
    if name.startswith("'"):
        assert name.strip("'") in source, path
        return quantities(name)[-1]
    text = re.findall(rf"^(?:#define {name} |{name} = )(.*?)(?:/\*.*)?$", source, re.M)[-1]
    if '"' in text:
        return quantities(text)[0]
    scale = next((scale for suffix, scale in SCALES.items() if name.endswith(suffix)), 1)
    return round(eval(re.sub(r"\(size_t\)|(?<=\d)(U|LL)\b", "", text), MACROS) * scale)


@pytest.mark.parametrize("row", sorted(rows().keys() | SOURCES.keys()))
def test_a_row_gives_the_numbers_that_the_code_has(row):
    assert quantities(rows()[row]) == [value_of(*place) for place in places(SOURCES.get(row, ""))]


def test_a_setting_that_the_page_names_exists():
    named = set(re.findall(r"`--([a-z-]+)`", " ".join(rows().values())))
    settings = (REPOSITORY / "lib/service/settings.def").read_text()
    assert named and named <= set(re.findall(r'^SETTING\(\w+, "([^"]+)"', settings, re.M))


def test_every_bound_of_the_api_is_on_the_page():
    bound = re.compile(r"^#define ((?:MOST|LONGEST|LARGEST|DEEPEST|HIGHEST)\w*)", re.M)
    bounds = {
        (path, name)
        for path in (REPOSITORY / "services/api").rglob("*.[ch]")
        for name in bound.findall(path.read_text())
    }
    assert bounds - set(places(" ".join(SOURCES.values()))) == set(places(OUT_OF_REACH))
