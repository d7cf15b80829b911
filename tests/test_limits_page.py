"""Checks docs/reference/limits.md against the code, both ways."""

import re

import pytest
from support.contract import REPOSITORY
from support.limits import SECOND, quantities, rows

# For each row that has numbers, where each comes from, in order: FILE:CONSTANT, or FILE:'TEXT' for
# the last number in some text of that file. Several names may follow one file.
SOURCES = {
    "Connections": ["services/api/http/connections.c:DESCRIPTORS_PER_CLIENT"],
    "Memory charged for a request": ["services/api/limits/fair_share.c:REQUEST_COST ALLOWANCE"],
    "New objects in a pull": ["cli/repo/quarantine.c:MAX_PACK_SIZE"],
    "Each git command that reads them": [
        "cli/repo/git.c:MAX_QUARANTINE_MEMORY MAX_QUARANTINE_OUTPUT MAX_QUARANTINE_CPU_SECONDS"
    ],
    "New LFS files in a pull": ["cli/repo/lfs.c:MAX_LFS_FILES MAX_LFS_DOWNLOAD_SIZE"],
    "Streams of `/v1/events`": ["bus/history.h:MAX_HISTORY_READERS"],
    "Reads of files in snapshots": [
        "services/api/limits/fair_share.c:MAX_SNAPSHOT_READS",
        "services/snapshots/server/server.c:MAX_READERS",
    ],
    "Requests with no valid key or token": [
        "services/api/limits/anonymous_rate_limit.c:CLIENT_RATE ADDRESS_RATE BURST"
    ],
    "Delay of a client that exceeds that rate": [
        "services/api/limits/anonymous_rate_limit.c:MAX_DELAY"
    ],
    "E2B's signed URLs that name no sandbox": [
        "services/api/e2b/signature.c:MAX_SEARCHES_PER_SECOND MAX_TOKENS_TRIED"
    ],
    "Time to transfer a buffered or refused body": [
        "services/api/http/connections.c:MIN_BYTES_PER_SECOND"
    ],
    "Time to send a WebSocket's `attach` frame": [
        "services/api/sessions/attach.c:FIRST_FRAME_TIMEOUT"
    ],
    "A request that a port's service does not read": ["services/api/ports/proxy.c:UPLOAD_TIMEOUT"],
    "Pause in a guest's response": ["services/api/guest/agent_connection.c:GUEST_TIMEOUT"],
    "`Prefer: wait`, and E2B calls that wait": ["services/api/sandboxes/operations.c:MAX_WAIT"],
    "Request line and headers": ["services/api/http/server.c:CONNECTION_MEMORY"],
    "Headers of a port's response": ["services/api/ports/response_parser.c:MAX_HEAD_LENGTH"],
    "JSON body": ["services/api/http/route.h:JSON_BODY LARGE_BODY"],
    "JSON structure": ["lib/json.c:MAX_DEPTH MAX_VALUES"],
    "Unread body of a refused request": ["services/api/http/server.c:MAX_DISCARDED_BODY_SIZE"],
    "WebSocket message": [
        "lib/net/websocket.c:MAX_MESSAGE_SIZE",
        "services/api/sessions/channel.c:MAX_FRAME_STRUCTURE_SIZE",
    ],
    "`Idempotency-Key`": [
        "services/api/http/idempotency.c:MAX_KEY_LENGTH",
        "services/scheduler/retention.c:'24 hours'",
    ],
    "Lines of E2B's sandbox logs": ["services/api/e2b/logs.c:MAX_LINES"],
    "Page": [
        "services/api/http/paging.c:MAX_LIMIT MAX_PAGE_SIZE",
        "services/api/e2b/views.c:MAX_PAGE_SIZE",
    ],
    "Name of a sandbox; label of a snapshot; E2B's name for one": [
        "services/api/sandboxes/create.h:MAX_SANDBOX_NAME_LENGTH",
        "services/api/sandboxes/actions.c:MAX_LABEL_LENGTH",
        "services/api/e2b/snapshots.c:MAX_NAME_LENGTH",
    ],
    "Name of an organization or key; of a credential; of a template or tag": [
        "services/api/admin/orgs.c:MAX_NAME_LENGTH",
        "services/api/network/credentials.h:MAX_CREDENTIAL_NAME_LENGTH",
        "services/api/templates/releases.c:MAX_NAME_LENGTH",
    ],
    "Reference to a template": ["services/api/templates/templates.h:MAX_REFERENCE_LENGTH"],
    "Variables": [
        "services/api/http/input.c:MAX_VARIABLES MAX_KEY_LENGTH MAX_VARIABLE_LENGTH",
        "services/api/http/input.c:MAX_ENVIRONMENT_SIZE",
    ],
    "Metadata": [
        "schemas/metadata.h:MAX_METADATA",
        "services/api/http/input.c:MAX_KEY_LENGTH",
        "schemas/metadata.h:MAX_METADATA_VALUE_LENGTH MAX_METADATA_SIZE",
    ],
    "Duration": ["lib/clock.c:MAX_DURATION_MS"],
    "Size": ["common/shape.h:MAX_VCPUS MIN_MEMORY_MIB MAX_MEMORY_MIB MAX_DISK_MIB"],
    "Unfinished operations": ["services/api/sandboxes/operations.c:MAX_UNFINISHED"],
    "Copies in a fork": ["services/api/sandboxes/actions.h:MAX_COPIES"],
    "Stages of an idle policy": ["services/api/sandboxes/idle_policy.c:MAX_STAGES"],
    "Snapshots": ["services/api/limits/quota.c:MAX_CHECKPOINTS"],
    "Sessions that are pending or open": ["services/api/limits/quota.c:MAX_SESSIONS"],
    "Open ports": [
        "services/api/limits/quota.c:MAX_OPEN_PORTS",
        "services/api/ports/ports.c:MAX_CLOSED_KEPT",
    ],
    "Connections to the guest": [
        "services/node/data_server.c:MAX_CONNECTIONS_PER_VM",
        "services/api/ports/proxy.c:MAX_CONNECTIONS",
    ],
    "Warm VMs in a pool": ["services/api/admin/pools.c:MAX_VMS"],
    "Time for a guest to boot": ["services/node/start/boot.h:BOOT_TIMEOUT"],
    "Command": ["services/api/guest/command_request.c:MAX_ARGUMENTS MAX_COMMAND_SIZE"],
    "Path; user": ["services/api/http/input.h:MAX_PATH_LENGTH MAX_USER_LENGTH"],
    "Output of `:exec`": ["services/api/guest/exec.c:MAX_OUTPUT"],
    "Records of processes that have ended": [
        "guest/agent/process/process.c:MAX_ENDED ENDED_PROCESS_RETENTION"
    ],
    "Processes and their memory": ["guest/agent/process/cgroup.c:RESERVED_TASKS RESERVED_MEMORY"],
    "`files:read`, `files:write`": ["services/api/guest/transfer.c:MAX_PART_SIZE"],
    "`files:write_batch`": ["services/api/guest/transfer.c:MAX_BATCH_ENTRIES MAX_BATCH_SIZE"],
    "`files:list`": [
        "services/api/guest/files.c:MAX_ENTRIES MAX_LISTING_SIZE MAX_DEPTH PAGE_ENTRIES"
    ],
    "E2B's list of processes": ["services/api/e2b/process.c:MAX_LISTING_SIZE"],
    "E2B's directory listing": [
        "services/api/e2b/filesystem.c:MAX_ENTRIES MAX_LISTING_SIZE MAX_LISTING_DEPTH"
    ],
    "Files in an E2B upload": ["services/api/e2b/transfer.c:MAX_FILES"],
    "Changes that wait for E2B's polling watcher": ["guest/agent/files/watch.c:MAX_BACKLOG_SIZE"],
    "Reading files in a snapshot": [
        "services/snapshots/reader/reader.c:MAX_MEMORY MAX_CPU_SECONDS"
    ],
    "The interpreter's requests": ["guest/interpreter/web.py:MAX_BODY_SIZE"],
    "MCP's text": [
        "services/api/mcp/tools.c:MAX_ARGUMENT_LENGTH",
        "services/api/mcp/excerpt.h:EXCERPT_SIZE",
    ],
    "MCP's images and lists": [
        "services/api/mcp/code.c:MAX_IMAGES",
        "services/api/mcp/tool_call.h:MAX_IMAGE_SIZE MAX_LISTED",
    ],
    "MCP's `edit_file`": ["services/api/mcp/files.c:MAX_EDITED_FILE_SIZE"],
    "API keys; sign-ins of each": ["services/api/limits/quota.c:MAX_KEYS MAX_SIGN_INS"],
    "Credentials": ["services/api/limits/quota.c:MAX_CREDENTIALS"],
    "A credential": ["services/api/network/credentials.c:MAX_VALUE_LENGTH MAX_HOSTS"],
    "Lists of hosts": ["services/api/limits/quota.c:MAX_HOST_LISTS"],
    "A list of hosts": ["common/network/host_pattern.h:MAX_LISTED_HOSTS MAX_LIST_NAME_LENGTH"],
    "Summary of denials": ["services/api/network/denials.c:MAX_DENIALS"],
    "Labelled snapshots": ["services/api/limits/quota.c:MAX_LABELLED_SNAPSHOTS"],
    "Releases of templates; tags": ["services/api/limits/quota.c:MAX_RELEASES MAX_TAGS"],
    "Build contexts": ["services/api/limits/quota.c:MAX_CONTEXTS MAX_CONTEXT_GIB"],
    "Unfinished builds": ["services/api/templates/builds.c:MAX_UNFINISHED"],
    "Recipe": [
        "services/api/templates/recipe_limits.h:MAX_STEPS",
        "services/api/templates/releases.c:MAX_TAGS",
    ],
    "Earlier stages; mounts of a step; a secret for a mount": [
        "common/security/build_token.h:MAX_STAGES",
        "services/api/templates/recipe_steps.c:MAX_MOUNTS",
        "common/security/build_token.h:MAX_BUILD_SECRET_SIZE",
    ],
    "A step's command": [
        "services/api/templates/recipe_fields.c:MAX_WORDS",
        "services/api/templates/recipe_limits.h:MAX_COMMAND_LENGTH",
    ],
    "Other text in a recipe; a registry's password": [
        "services/api/templates/recipe_fields.h:MAX_WORD_LENGTH",
        "services/api/templates/build_recipe.c:MAX_PASSWORD_LENGTH",
    ],
    "One context": ["services/api/templates/build_contexts.c:MAX_CONTEXT_MIB"],
    "An image's `ONBUILD` triggers": ["services/builder/image.c:MAX_TRIGGERS_SIZE"],
    "Time for a step; for a build": [
        "services/builder/sandbox.c:STEP_TIMEOUT",
        "services/scheduler/builds.c:'6 hours'",
    ],
    "Log": [
        "services/api/templates/build_log.c:MAX_OUTPUT_MIB MAX_LINE_LENGTH",
        "services/scheduler/builds.c:KEPT_FOR",
    ],
    "E2B's network rules": [
        "services/api/e2b/network.c:MAX_ENTRIES MAX_ENTRY_LENGTH MAX_TRANSFORMS"
    ],
    "Policy": [
        "common/network/policy_edit.h:MAX_POLICY_SIZE",
        "common/network/policy.c:MAX_RULES MAX_PORTS MAX_TEXT_LENGTH",
    ],
    "Credential rules": [
        "common/network/policy.h:MAX_CREDENTIAL_RULES",
        "common/network/policy.c:MAX_BINDINGS MAX_METHODS",
    ],
    "TCP connections": ["gateway/flow/flow_table.c:'[FLOW_TCP] = {512'"],
    "HTTP/2 streams": [
        "gateway/http2/session.c:MAX_STREAMS",
        "gateway/http2/exchange.c:MAX_STREAMS_IN_SANDBOX",
    ],
    "Window of an HTTP/2 stream": ["gateway/http2/leg.c:MAX_WINDOW MAX_WINDOW_GROWTH"],
    "Memory for decompressing responses": ["gateway/secrets/response_filter.c:MAX_DECODER_MEMORY"],
    "A compressed gRPC message from a host that has a secret": [
        "gateway/secrets/grpc_messages.h:MAX_DECOMPRESSED_MESSAGE"
    ],
    "A policy's proxy": [
        "common/network/proxy.h:MAX_PROXY_CREDENTIAL_LENGTH",
        "common/network/policy.c:MAX_CA_BUNDLE_LENGTH",
    ],
    "UDP mappings": [
        "gateway/flow/flow_table.c:'[FLOW_UDP] = {128'",
        "gateway/transport/udp.c:MAPPING_IDLE_TIMEOUT",
    ],
    "Look-ups in progress": ["gateway/flow/flow_table.c:'[FLOW_LOOKUP] = {128'"],
    "Flows on a node": ["gateway/flow/flow_table.c:MAX_FLOWS_ON_NODE DESCRIPTORS_PER_FLOW"],
    "DNS names remembered": ["gateway/sandbox/synthetic_names.c:MAX_NAMES"],
    "HTTP headers; TLS ClientHello": [
        "gateway/http/strict_http.h:MAX_HEAD_LENGTH MAX_HEADERS",
        "gateway/transport/client_hello.c:MAX_HELLO_LENGTH",
    ],
    "Rate of audit records": [
        "gateway/sandbox/rate_limit.c:RATE_LIMIT_BURST RATE_LIMIT_INTERVAL_MS"
    ],
    "Audit records kept": ["services/scheduler/egress.c:DECISIONS_KEPT"],
    "History of events": ["bus/history.c:MAX_HISTORY_SIZE"],
    "Events queued for a service": ["bus/connection.c:MAX_INBOX_MESSAGES"],
    "Traces queued for the collector": ["services/tap/otlp.c:MAX_WAITING"],
    "Series of a metric": ["services/tap/metrics.c:MAX_SERIES"],
}
# The API's limits that are not on the page, because a caller always meets another limit first.
OUT_OF_REACH = [
    "services/api/admin/pools.c:MAX_ORG_LENGTH",
    "services/api/e2b/envd.c:MAX_TIMEOUT_MS",
    "services/api/e2b/lifecycle.c:MAX_TERM_S",
    "services/api/e2b/process.c:MAX_WORD_LENGTH",
    "services/api/e2b/recipe.c:MAX_ARGUMENTS MAX_LABEL_LENGTH",
    "services/api/e2b/signature.c:MAX_URL_LENGTH",
    "services/api/e2b/template_views.c:MAX_FILTER_LENGTH",
    "services/api/e2b/views.c:MAX_WORD_LENGTH MAX_FILTER_LENGTH",
    "services/api/e2b/watch.c:MAX_ID_LENGTH MAX_COLLECTION_SIZE",
    "services/api/events/events.c:MAX_FILTER_LENGTH",
    "services/api/guest/agent_connection.c:MAX_POOLED_CONNECTIONS",
    "services/api/guest/processes.c:MAX_PROCESSES",
    "services/api/guest/transfer.c:MAX_FRAME_PATHS_SIZE",
    "services/api/http/input.h:MAX_SIGNAL_NUMBER",
    "services/api/http/paging.c:MAX_CURSOR_LENGTH",
    "services/api/mcp/code.c:MAX_LINE_LENGTH",
    "services/api/mcp/scope.c:MAX_SCOPE_LIST_LENGTH",
    "services/api/mcp/tools.h:MAX_TOOL_PARAMETERS",
    "services/api/network/credentials.c:MAX_HOST_LENGTH",
    "services/api/network/host_lists.c:MAX_HOST_LENGTH",
    "services/api/sandboxes/idle_policy.c:MAX_USES MAX_TIMEOUT_S",
    "services/api/sandboxes/stats.c:MAX_FILE_LENGTH",
    "services/api/sandboxes/usage.c:MAX_SAMPLES",
    "services/api/sessions/process_input.c:MAX_BACKLOG_SIZE",
    "services/api/sessions/sessions.c:MAX_WORD_LENGTH",
    "services/api/snapshots/snapshot_files.c:MAX_ID_LENGTH",
    "services/api/templates/builder_routes.c:MAX_KEY_LENGTH",
    "services/api/templates/builds.h:MAX_LOG_LINES",
    "services/api/templates/templates.c:MAX_DIGEST_LENGTH",
    "services/api/templates/templates.c:MAX_NAME_LENGTH",
]
# These are part of the format of one field or setting, rather than limits.
FORMAT_BOUNDS = [
    "services/api/auth/auth.c:MIN_OPERATOR_KEY_LENGTH",
    "services/api/e2b/lifecycle.c:MIN_RETENTION_S",
    "services/api/network/credentials.c:MIN_VALUE_LENGTH",
    "services/api/templates/templates.c:MIN_DIGEST_LENGTH MAX_DIGEST_LENGTH",
]
MACROS = {
    "KIB": lambda n: n << 10,
    "MIB": lambda n: n << 20,
    "SECONDS": lambda n: n * SECOND,
    "MINUTES": lambda n: n * 60 * SECOND,
}
SCALES = {"_MIB": 1 << 20, "_GIB": 1 << 30, "_SECONDS": SECOND}


def definitions(sources):
    for source in sources:
        file, _, names = source.partition(":")
        for name in re.findall(r"'[^']+'|\w+", names):
            yield REPOSITORY / file, name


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
    assert quantities(rows()[row]) == [
        value_of(*each) for each in definitions(SOURCES.get(row, []))
    ]


def test_a_setting_that_the_page_names_exists():
    named = set(re.findall(r"`--([a-z-]+)`", " ".join(rows().values())))
    settings = (REPOSITORY / "lib/service/settings.def").read_text()
    assert named and named <= set(re.findall(r'^SETTING\(\w+, "([^"]+)"', settings, re.M))


def test_every_bound_of_the_api_is_on_the_page():
    bound = re.compile(r"^#define ((?:MAX|MIN)_\w*)", re.M)
    bounds = {
        (path, name)
        for path in (REPOSITORY / "services/api").rglob("*.[ch]")
        for name in bound.findall(path.read_text())
    }
    on_page = {each for sources in SOURCES.values() for each in definitions(sources)}
    assert bounds - on_page == set(definitions(OUT_OF_REACH + FORMAT_BOUNDS))
