"""Holds docs/limits.md against the code, both ways."""

import re

import pytest
from support.contract import REPOSITORY
from support.limits import SECOND, quantities, rows

# For each row that has numbers, where each comes from, in order: FILE:CONSTANT, or FILE:'TEXT' for
# the last number in some text of that file. A file may be named once for several that follow.
SOURCES = {
    "Connections": "api/client.c:DESCRIPTORS_PER_CLIENT",
    "What a request counts for": "api/budget.c:REQUEST_COST ALLOWANCE",
    "Streams of `/v1/events`": "bus/history.h:MOST_HISTORY_READERS",
    "Reads of files in snapshots": "api/budget.c:MOST_SNAPSHOT_READS snapshots/door.c:MOST_READERS",
    "Requests with no valid key or token": "api/anonymous.c:CLIENT_RATE ADDRESS_RATE BURST",
    "The delay of a client that is past that rate": "api/anonymous.c:MAX_DELAY",
    "E2B's signed URLs that name no sandbox": (
        "api/e2b/signature.c:MOST_SEARCHES_A_SECOND MOST_TRIED"
    ),
    "A body or an answer that is held whole, and a body that was refused": (
        "api/client.c:LEAST_BYTES_A_SECOND"
    ),
    "A WebSocket's first frame, if it has the token": "api/attach.c:FIRST_FRAME_PATIENCE",
    "A request that a port's service does not read": "api/proxy.c:UPLOAD_PATIENCE",
    "A guest that is silent in the middle of an answer": "api/link.c:GUEST_PATIENCE",
    "`Prefer: wait`, and a call of E2B's that waits": "api/operations.c:LONGEST_WAIT",
    "Head": "api/http.c:CONNECTION_MEMORY",
    "JSON body": "api/router.h:JSON_BODY LARGE_BODY",
    "JSON structure": "lib/json.c:DEEPEST MOST_VALUES",
    "The rest of a body that was refused": "api/http.c:MOST_UNWANTED",
    "WebSocket message": "lib/net/websocket.c:LARGEST_MESSAGE api/channel.c:LARGEST_FRAME_STRUCTURE",
    "`Idempotency-Key`": "api/idempotency.c:LONGEST_KEY scheduler/retention.c:'24 hours'",
    "Page": "api/paging.c:HIGHEST_LIMIT LARGEST_PAGE api/e2b/views.c:LARGEST_PAGE",
    "Name of a sandbox; label of a snapshot; E2B's name for one": (
        "api/create.c:LONGEST_NAME api/actions.c:LONGEST_LABEL api/e2b/snapshots.c:LONGEST_NAME"
    ),
    "Name of an organization or key; of a credential; of a template or tag": (
        "api/orgs.c:LONGEST_NAME api/credentials.h:LONGEST_CREDENTIAL_NAME"
        " api/releases.c:LONGEST_NAME"
    ),
    "Reference to a template": "api/templates.h:LONGEST_REFERENCE",
    "Variables": "api/input.c:MOST_VARIABLES LONGEST_KEY LONGEST_VARIABLE LARGEST_ENVIRONMENT",
    "Metadata": "api/input.c:MOST_METADATA LONGEST_KEY LONGEST_METADATUM LARGEST_METADATA",
    "Duration": "lib/clock.c:LONGEST_DURATION_MS",
    "Size": "common/shape.h:MOST_VCPUS LEAST_MEMORY_MIB MOST_MEMORY_MIB MOST_DISK_MIB",
    "Unfinished operations": "api/operations.c:MOST_UNFINISHED",
    "Copies in a fork": "api/actions.h:MOST_COPIES",
    "Stages of an idle policy": "api/idle.c:MOST_STAGES",
    "Snapshots": "api/quota.c:MOST_CHECKPOINTS",
    "Sessions that are pending or open": "api/quota.c:MOST_SESSIONS",
    "Open ports": "api/quota.c:MOST_OPEN_PORTS api/ports.c:MOST_CLOSED_KEPT",
    "Connections to the guest; of those, to its ports": (
        "node/data.c:MOST_CONNECTIONS_PER_VM api/proxy.c:MOST_CONNECTIONS"
    ),
    "Warm VMs in a pool": "api/pools.c:MOST_VMS",
    "Command": "api/invocation.c:MOST_ARGUMENTS LARGEST_COMMAND",
    "Path; user": "api/input.h:LONGEST_PATH LONGEST_USER",
    "Output of `:exec`": "api/exec.c:MOST_OUTPUT",
    "Processes on record after their end": "guest/agent/process.c:MOST_ENDED KEPT_AFTER_END",
    "Processes and their memory": "guest/agent/cgroup.c:RESERVED_TASKS RESERVED_MEMORY",
    "`files:read`, `files:write`": "api/transfer.c:LARGEST_PART",
    "`files:write_batch`": "api/transfer.c:MOST_BATCH_ENTRIES LARGEST_BATCH",
    "`files:list`": "api/files.c:MOST_ENTRIES LARGEST_LISTING DEEPEST PAGE_ENTRIES",
    "E2B's list of processes": "api/e2b/process.c:LARGEST_LISTING",
    "E2B's listing": "api/e2b/filesystem.c:MOST_ENTRIES LARGEST_LISTING DEEPEST_LISTING",
    "Files in an upload of E2B's": "api/e2b/transfer.c:MOST_FILES",
    "Changes that wait for E2B's polling watcher": "guest/agent/watch.c:LARGEST_BACKLOG",
    "A reader of a snapshot": "snapshots/reader/reader.c:MOST_MEMORY MOST_CPU_SECONDS",
    "The interpreter's requests": "guest/interpreter/web.py:LARGEST_BODY",
    "MCP's text": "api/mcp/tools.c:LONGEST_ARGUMENT api/mcp/excerpt.h:EXCERPT_SIZE",
    "MCP's images; its lists": (
        "api/mcp/code.c:MOST_IMAGES LARGEST_IMAGE api/mcp/branching.c:MOST_LISTED"
    ),
    "API keys; sign-ins of each": "api/quota.c:MOST_KEYS MOST_SIGN_INS",
    "Credentials": "api/quota.c:MOST_CREDENTIALS",
    "A credential": "api/credentials.c:LONGEST_VALUE MOST_HOSTS",
    "Labelled snapshots": "api/quota.c:MOST_LABELLED_SNAPSHOTS",
    "Releases of templates; tags": "api/quota.c:MOST_RELEASES MOST_TAGS",
    "Build contexts": "api/quota.c:MOST_CONTEXTS MOST_CONTEXT_GIB",
    "Unfinished builds": "api/builds.c:MOST_UNFINISHED",
    "Recipe": "api/build_recipe.h:MOST_STEPS api/releases.c:MOST_TAGS",
    "A step's command": "api/build_recipe.c:MOST_WORDS api/build_recipe.h:LONGEST_COMMAND",
    "Other text in a recipe; a registry's password": (
        "api/build_recipe.c:LONGEST_WORD LONGEST_PASSWORD"
    ),
    "One context": "api/build_contexts.c:LARGEST_CONTEXT_MIB",
    "Time for a step; for a build": "builder/sandbox.c:STEP_TIMEOUT scheduler/builds.c:'6 hours'",
    "Log": "api/build_log.c:MOST_OUTPUT_MIB LONGEST_LINE scheduler/builds.c:KEPT_FOR",
    "E2B's network rules": "api/e2b/network.c:MOST_ENTRIES LONGEST_ENTRY MOST_TRANSFORMS",
    "Policy": "api/policy.c:LARGEST_POLICY common/network/policy.c:MOST_RULES MOST_PORTS LONGEST_TEXT",
    "Credential rules": "common/network/policy.c:MOST_CREDENTIAL_RULES MOST_BINDINGS MOST_METHODS",
    "TCP connections": "gateway/flow.c:'[FLOW_TCP] = {512'",
    "UDP mappings": "gateway/flow.c:'[FLOW_UDP] = {128' gateway/udp.c:IDLE_LIFE",
    "Look-ups in progress": "gateway/flow.c:'[FLOW_LOOKUP] = {128'",
    "Flows on a node": "gateway/flow.c:MOST_ON_NODE DESCRIPTORS_PER_FLOW",
    "Names remembered": "gateway/names.c:MOST_NAMES",
    "An HTTP head; a ClientHello": (
        "gateway/message.c:LONGEST_HEAD MOST_HEADERS gateway/hello.c:LONGEST_HELLO"
    ),
    "Audit, for allowances and for denials": "gateway/sandbox.c:ALLOWANCE_BURST ALLOWANCE_COST_MS",
    "Decisions kept": "scheduler/egress.c:DECISIONS_KEPT",
    "History of events": "bus/history.c:KEPT_BYTES",
    "Events that a service has yet to take": "bus/connection.c:MOST_WAITING",
    "Traces that wait for the collector": "tap/otlp.c:MOST_WAITING",
    "Series of a metric": "tap/metrics.c:MOST_SERIES",
}
# Bounds of the API's that are not on the page, since no caller meets them before another.
OUT_OF_REACH = """
    build_work.c:LONGEST_KEY builds.h:MOST_LOG_LINES controls.c:LARGEST_BACKLOG
    credentials.c:LONGEST_HOST events.c:LONGEST_FILTER idle.c:MOST_USES LONGEST_TIMEOUT_S
    input.h:HIGHEST_SIGNAL link.c:MOST_KEPT paging.c:LONGEST_CURSOR past.c:LONGEST_ID
    pools.c:LONGEST_ORG processes.c:MOST_PROCESSES sessions.c:LONGEST_WORD stats.c:LONGEST_FILE
    templates.c:LONGEST_NAME usage.c:MOST_SAMPLES
    e2b/envd.c:LONGEST_TIMEOUT_MS e2b/lifecycle.c:LONGEST_TERM_S
    e2b/process.c:LONGEST_WORD
    e2b/recipe.c:MOST_ARGUMENTS LONGEST_LABEL e2b/signature.c:LONGEST_URL
    e2b/views.c:LONGEST_WORD LONGEST_FILTER e2b/watch.c:LONGEST_ID LARGEST_COLLECTION
    mcp/code.c:LONGEST_LINE mcp/scope.c:LONGEST_TERMS mcp/tools.h:MOST_TOOL_PARAMETERS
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
