openapi: 3.1.0
info:
  title: Berth
  version: 0.1.0
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: >-
    A microVM for each task of an AI agent. Everything under /v1 is also under /api/v1, and GET
    routes answer HEAD. Unknown request fields are ignored. Replies may gain fields, and their
    enumerations values.
security: [{apiKey: []}]

paths:
  /:
    get:
      summary: The console
      security: []
      responses:
        "200": {description: Its page, content: {text/html: {schema: {type: string}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /console/{file}:
    parameters: [{name: file, in: path, required: true, schema: {type: string}}]
    get:
      summary: A part of the console; which there are may change with any release
      security: []
      responses:
        "200": {description: The file, content: {text/css: {}, text/html: {}, text/javascript: {}, image/svg+xml: {}}}
        default: *error
  /healthz:
    get:
      summary: Whether the API service runs
      security: []
      responses: &ok
        "200": {$ref: "#/components/responses/Ok"}
        default: *error
  /readyz:
    get:
      summary: Whether it reaches its database and bus
      security: []
      responses: *ok
  /llms.txt:
    get:
      summary: The guide to this API, as text
      security: []
      responses:
        "200": {description: The guide, content: {text/plain: {schema: {type: string}}}}
        default: *error
  /mcp:
    post:
      summary: The Model Context Protocol, one JSON-RPC message at a time
      parameters:
        - {name: allow, in: query, description: "Hosts that the agent's sandboxes may reach, with commas", schema: {type: string}}
        - {name: secret, in: query, description: "Credentials that they may use, with commas", schema: {type: string}}
        - {name: template, in: query, schema: {type: string}}
        - {name: scope, in: query, description: Keeps agents with the same terms apart, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: The response, content: {application/json: {schema: {type: object, required: [jsonrpc, id]}}}}
        "202": {description: A notification has been taken}
        default: *error
  /openapi.json: &contract
    get:
      summary: This document
      security: []
      responses:
        "200": {description: The contract, content: {application/json: {schema: {type: object}}}}
        default: *error
  /openapi-m1.json: *contract
  /openapi-full.json: *contract

  /v1/sandboxes:
    post:
      summary: Create a sandbox
      parameters: &operating
        - &key {$ref: "#/components/parameters/IdempotencyKey"}
        - &prefer {$ref: "#/components/parameters/Prefer"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/CreateSandbox"}}}
      responses: &accepted
        "202": {$ref: "#/components/responses/Accepted"}
        default: *error
    get:
      summary: List sandboxes, newest first
      description: Any number of `metadata.KEY=VALUE` parameters filter by metadata.
      parameters:
        - &limit {$ref: "#/components/parameters/Limit"}
        - &cursor {$ref: "#/components/parameters/Cursor"}
        - {name: state, in: query, description: "States, with commas between", schema: {type: string}}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Sandbox"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}:
    parameters: &sandbox [&sandbox_id {$ref: "#/components/parameters/SandboxId"}]
    get:
      summary: Read a sandbox
      responses:
        "200":
          description: The sandbox
          content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}
        default: *error
    patch:
      summary: Change a sandbox's metadata or policies, or the size of a stopped one
      parameters: *operating
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                metadata: {$ref: "#/components/schemas/Metadata"}
                resources: {$ref: "#/components/schemas/Resources", description: Not disk_mib}
                network_policy:
                  $ref: "#/components/schemas/PolicyChange"
                  properties: {policy: {$ref: "#/components/schemas/NetworkPolicy"}}
                auto_lifecycle:
                  $ref: "#/components/schemas/PolicyChange"
                  properties: {policy: {$ref: "#/components/schemas/AutoLifecycle"}}
      responses: *accepted
    delete:
      summary: Delete a sandbox, and cancel its unfinished operations
      parameters: *operating
      responses: *accepted
  /v1/operations/{operation_id}:
    parameters:
      - {name: operation_id, in: path, required: true, schema: {type: string, pattern: "^op_[0-9a-f-]{36}$"}}
    get:
      summary: Read an operation
      parameters: [*prefer]
      responses:
        "200":
          description: The operation
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        default: *error

  /v1/sandboxes/{sandbox_id}:pause:
    parameters: *sandbox
    post:
      summary: Stop the guest's CPUs, and keep its memory on the node
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:suspend:
    parameters: *sandbox
    post:
      summary: Store memory and disk durably, and free the VM
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:wake:
    parameters: *sandbox
    post:
      summary: Go on from a pause or a suspend
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:resume:
    parameters: *sandbox
    post:
      summary: The same as wake
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:restore:
    parameters: *sandbox
    post:
      summary: The same as wake, and also brings a failed sandbox back from its newest snapshot
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:stop:
    parameters: *sandbox
    post:
      summary: Flush and store the disk, and free the VM
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:kill:
    parameters: *sandbox
    post:
      summary: The same as stop, even if the guest does not flush
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:start:
    parameters: *sandbox
    post:
      summary: Boot the disk of a stopped, suspended or failed sandbox
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:checkpoint:
    parameters: *sandbox
    post:
      summary: Take a snapshot, whose id is the operation's result.snapshot_id
      parameters: *operating
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {label: {type: string, minLength: 1, maxLength: 256}}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:rollback:
    parameters: *sandbox
    post:
      summary: Set memory and disk back, or forward, to a snapshot
      parameters: *operating
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [snapshot_name]
              properties: {snapshot_name: {type: string, description: An id or a label}}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:fork:
    parameters: *sandbox
    post:
      summary: Make live copies, all or none, whose ids are the operation's result.sandbox_ids
      parameters: *operating
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                count: {type: integer, minimum: 1, maximum: 100, default: 1}
                snapshot_id: {type: string, description: "An id or a label; a new snapshot by default"}
                metadata: {$ref: "#/components/schemas/Metadata"}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:enable_snapshots:
    parameters: *sandbox
    post:
      summary: Take rolling checkpoints, as a new sandbox does
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:disable_snapshots:
    parameters: *sandbox
    post:
      summary: Take no more rolling checkpoints
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:set_timeout:
    parameters: *sandbox
    post:
      summary: Change the idle timeout, and restart its clock
      description: 412 unless the sandbox's policy is one access_idle stage.
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [timeout]
              properties: {timeout: {anyOf: [{$ref: "#/components/schemas/Duration"}, {type: integer, minimum: 1, description: Seconds}]}}
      responses:
        "200":
          description: The new timeout
          content:
            application/json:
              schema: {type: object, required: [sandbox_id, idle_timeout, expires_at]}
        default: *error
  /v1/sandboxes/{sandbox_id}/stats:
    parameters: *sandbox
    get:
      summary: What a running sandbox uses
      responses:
        "200":
          description: The figures
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/metrics-stream:
    parameters: *sandbox
    get:
      summary: The same each second, for as long as it runs
      responses:
        "200":
          description: Events named `metrics`
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/StatsEvent"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/usage:
    parameters: *sandbox
    get:
      summary: What a running sandbox has used, by its guest's account, every five seconds for the last hour
      responses:
        "200":
          description: Oldest first
          content:
            application/json:
              schema:
                type: object
                required: [samples]
                properties:
                  samples:
                    type: array
                    items:
                      type: object
                      required: [time, cpu_millicores, memory_used_bytes, memory_cached_bytes, memory_total_bytes,
                                 disk_used_bytes, disk_total_bytes]
                      properties: {time: {$ref: "#/components/schemas/Time"}}
                      additionalProperties: {type: integer}
        default: *error

  /v1/snapshots:
    get: &list_snapshots
      summary: List snapshots, newest first
      parameters: [*limit, *cursor]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Snapshot"}}}
        default: *error
  /v1/snapshots/{snapshot_id}:
    parameters:
      - &snapshot_in_path {name: snapshot_id, in: path, required: true, schema: {type: string, pattern: "^snap_[0-9a-f-]{36}$"}}
    get: &read_snapshot
      summary: Read a snapshot's record
      responses:
        "200":
          description: The snapshot
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        default: *error
    delete:
      summary: Delete a snapshot, which harms no sandbox and no other snapshot
      responses:
        "204": {description: Deleted}
        default: *error
  /v1/sandboxes/{sandbox_id}/snapshots:
    parameters: *sandbox
    get: *list_snapshots
  /v1/sandboxes/{sandbox_id}/snapshots/{snapshot_id}:
    parameters: [*sandbox_id, *snapshot_in_path]
    get: *read_snapshot

  /v1/sandboxes/{sandbox_id}:exec:
    parameters: *sandbox
    post:
      summary: Run a command to its end
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CommandRequest"
              properties: {stdin_base64: &base64 {$ref: "#/components/schemas/Base64"}}
      responses:
        "200":
          description: How it ended, and up to 16 MiB of each stream
          content:
            application/json:
              schema:
                type: object
                required: [exit_code, status, stdout_base64, stderr_base64, output_truncated]
                properties:
                  exit_code: {type: integer, description: 128 plus the signal if one ended it}
                  status: {$ref: "#/components/schemas/ExitStatus"}
                  reason: {$ref: "#/components/schemas/ExitReason"}
                  stdout_base64: {type: string}
                  stderr_base64: {type: string}
                  output_truncated: {type: boolean}
        default: *error
  /v1/sandboxes/{sandbox_id}/commands:
    parameters: *sandbox
    post:
      summary: Create a command, which its first attach starts
      description: With `Accept` set to `text/event-stream` the reply is that attach, led by a `command` frame.
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CommandRequest"
              properties:
                stdin: {type: boolean, description: Keep standard input open for a WebSocket}
                keep_stdin_open: {type: boolean, description: "Keep it open however the command is attached, for the stdin route"}
      responses:
        "201":
          description: The command
          content:
            application/json: {schema: {$ref: "#/components/schemas/Command"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/FrameEvent"}}
        default: *error
  /v1/sessions/{session_id}/events:
    parameters: &session [&session_id {name: session_id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Attach to a session, as server-sent events
      security: &attached [{attachToken: []}]
      parameters: [&last_event {$ref: "#/components/parameters/LastEventId"}]
      responses:
        "200":
          description: Frames, from the start or from after the last event id
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/FrameEvent"}}}
        default: &session_error {$ref: "#/components/responses/SessionError"}
  /v1/sandboxes/{sandbox_id}/processes:
    parameters: *sandbox
    get:
      summary: List running processes, by id
      parameters: &paging [*limit, *cursor]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Process"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/processes/{process_id}:
    parameters: &process
      - *sandbox_id
      - {name: process_id, in: path, required: true, schema: {type: string, pattern: "^proc_[0-9a-f-]{36}$"}}
    get:
      summary: Read a process, until 15 minutes after its end
      responses:
        "200":
          description: The process
          content: {application/json: {schema: {$ref: "#/components/schemas/Process"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/processes/{process_id}:signal:
    parameters: *process
    post:
      summary: Signal a process's group
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [signal], properties: {signal: {type: integer, minimum: 1, maximum: 64}}}
      responses: *ok
  /v1/sandboxes/{sandbox_id}/processes/{process_id}:kill:
    parameters: *process
    post:
      summary: Kill a process and all that it has started
      responses: *ok
  /v1/sandboxes/{sandbox_id}/processes/{process_id}/stdin:
    parameters: *process
    post:
      summary: Write to a process whose standard input is open
      parameters: [{name: close, in: query, description: End of file follows, schema: {type: boolean}}]
      requestBody: {content: &bytes {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses: *ok

  /v1/sandboxes/{sandbox_id}/files:
    parameters:
      - *sandbox_id
      - {name: path, in: query, required: true, schema: &path {$ref: "#/components/schemas/Path"}}
      - {name: user, in: query, schema: &user {$ref: "#/components/schemas/User"}}
    get:
      summary: Download a file of any size
      responses: &content
        "200": {description: The bytes, content: *bytes}
        default: *error
    put:
      summary: Upload a file of any size, making its parents
      description: The old content stays until the new is whole.
      parameters:
        - {name: mode, in: query, description: "Permissions, in decimal", schema: {type: integer, minimum: 0, maximum: 511}}
      requestBody: {content: *bytes}
      responses: &written
        "200":
          description: It is written
          content:
            application/json:
              schema: {type: object, required: [bytes_written], properties: {bytes_written: {type: integer}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:stat:
    parameters: *sandbox
    post: &stat
      summary: Describe a file, without following a link
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Place"}}}
      responses:
        "200":
          description: The file
          content:
            application/json:
              schema: {type: object, required: [entry], properties: {entry: {$ref: "#/components/schemas/FileEntry"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:list:
    parameters: *sandbox
    post: &list
      summary: List a directory of up to 10,000 entries
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Place"
              properties:
                depth: {type: integer, minimum: 0, maximum: 64, default: 1}
                after: {type: string, description: "In a sandbox, at depth 1: the next 500 names after this one"}
                after_base64: *base64
      responses:
        "200":
          description: Its entries, by name
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties: {entries: {type: array, items: {$ref: "#/components/schemas/FileEntry"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:read:
    parameters: *sandbox
    post: &read
      summary: Read part of a file
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Place"
              required: [length]
              properties:
                offset: {type: integer, minimum: 0, default: 0}
                length: {type: integer, minimum: 1, maximum: 16777216}
      responses: *content
  /v1/snapshots/{snapshot_id}/files:stat:
    parameters: [*snapshot_in_path]
    post: *stat
  /v1/snapshots/{snapshot_id}/files:list:
    parameters: [*snapshot_in_path]
    post: *list
  /v1/snapshots/{snapshot_id}/files:read:
    parameters: [*snapshot_in_path]
    post: *read
  /v1/snapshots/{snapshot_id}/diff:
    parameters: [*snapshot_in_path]
    get:
      summary: List the files that differ in another snapshot
      parameters:
        - {name: to, in: query, required: true, description: The other snapshot, schema: {type: string}}
        - {name: path, in: query, description: Only this file or tree, schema: {type: string, default: /}}
        - *limit
        - *cursor
      responses:
        "200":
          description: A page, in the order of a walk by name
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties:
                  data:
                    items:
                      type: object
                      required: [path, change]
                      properties:
                        path: {type: string}
                        path_base64: {type: string, description: If the path is not UTF-8}
                        change: {enum: [added, removed, modified]}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:restore:
    parameters: *sandbox
    post:
      summary: Bring a file or tree back from a snapshot, with its modes and owners
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Place"
              required: [snapshot_id]
              properties:
                snapshot_id: {type: string}
                destination: {type: string, description: The same path by default}
                destination_base64: {type: string}
      responses:
        "200":
          description: How many files and links were restored
          content:
            application/json:
              schema: {type: object, required: [files_restored], properties: {files_restored: {type: integer}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:write:
    parameters: *sandbox
    post:
      summary: Write up to 16 MiB to a file
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FileContent"
              properties: {parents: &no {type: boolean, default: false}}
      responses: *written
  /v1/sandboxes/{sandbox_id}/files:write_batch:
    parameters: *sandbox
    post:
      summary: Write several files, of up to 3 MiB in all
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [entries]
              properties:
                entries: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/FileContent"}}
                parents: *no
                user: *user
      responses:
        "200":
          description: All are written
          content:
            application/json:
              schema: {type: object, required: [files_written], properties: {files_written: {type: integer}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:mkdir:
    parameters: *sandbox
    post:
      summary: Make a directory, unless it is there
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Place", properties: {parents: {type: boolean, default: true}}}
      responses: *ok
  /v1/sandboxes/{sandbox_id}/files:remove:
    parameters: *sandbox
    post:
      summary: Remove a file or directory, if it is there
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Place", properties: {recursive: *no}}}}
      responses: *ok
  /v1/sandboxes/{sandbox_id}/files:rename:
    parameters: *sandbox
    post:
      summary: Rename a file or directory
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                old_path: *path
                new_path: *path
                old_path_base64: *base64
                new_path_base64: *base64
                user: *user
      responses: *ok

  /v1/sandboxes/{sandbox_id}/process-sessions:
    parameters: *sandbox
    post:
      summary: Create a command, as a session
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CommandRequest", properties: {stdin: *no, keep_stdin_open: *no}}
      responses: &session_made
        "201": &a_session
          description: The session
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/terminal-sessions:
    parameters: *sandbox
    post:
      summary: Create a terminal
      parameters: [*key]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                command: {type: array, items: {type: string}, default: [/bin/sh]}
                cwd: *path
                env: {$ref: "#/components/schemas/Environment"}
                user: *user
                size: {$ref: "#/components/schemas/TerminalSize"}
      responses: *session_made
  /v1/sandboxes/{sandbox_id}/port-sessions:
    parameters: *sandbox
    post:
      summary: Get a token for a port, loopback ones too
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port: &port {type: integer, minimum: 1, maximum: 65535, not: {const: 1023}}
                protocol: {enum: [http, tcp], default: http}
      responses: *session_made
  /v1/sandboxes/{sandbox_id}/file-watch-sessions:
    parameters: *sandbox
    post:
      summary: Create a watch on a directory, which lasts as long as each attach
      parameters: [*key]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Place", properties: {recursive: *no}}}}
      responses: *session_made
  /v1/sandboxes/{sandbox_id}/sessions:
    parameters: *sandbox
    get:
      summary: List sessions
      parameters: [*limit, *cursor, {name: kind, in: query, schema: &kind {enum: [process, terminal, port, file_watch]}}]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Session"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/sessions/{session_id}:
    parameters: [*sandbox_id, *session_id]
    get:
      summary: Read a session
      responses: {"200": *a_session, default: *error}
    delete:
      summary: Revoke a session, which cuts its connections and ends a terminal's processes
      responses: {"200": *a_session, default: *error}
  /v1/sessions/{session_id}/attach:
    parameters: *session
    get:
      summary: Attach to a session by WebSocket
      description: The token may instead be a subprotocol, or come in the first frame.
      security: [{attachToken: []}, {}]
      parameters:
        - *last_event
        - {name: half_close, in: query, description: "For a TCP port: send `eof` before the close", schema: *no}
      responses:
        "101": {description: "Frames as JSON text, or a TCP port's bytes as binary messages"}
        default: *session_error
  /v1/sessions/{session_id}/proxy:
    parameters: *session
    get: &proxied
      summary: Pass a request for this path, or any below it, to a port session's port
      security: *attached
      responses:
        2XX: &from_guest {description: The guest's answer, content: {"*/*": {}}}
        3XX: *from_guest
        default: {description: "The guest's answer, or Berth's refusal", content: {"*/*": {}}}
    put: *proxied
    post: *proxied
    patch: *proxied
    delete: *proxied
  /v1/sandboxes/{sandbox_id}/ports:
    parameters: *sandbox
    get:
      summary: List the ports that have been opened
      responses:
        "200":
          description: By number
          content:
            application/json:
              schema:
                type: object
                required: [exposures]
                properties: {exposures: {type: array, items: {$ref: "#/components/schemas/Exposure"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/ports/{port}/open:
    parameters: &one_port [*sandbox_id, {name: port, in: path, required: true, schema: *port}]
    post:
      summary: Give an HTTP port a URL with a host name of its own
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {visibility: {enum: [private, public], default: private}}}
      responses: &exposed
        "200":
          description: The port
          content:
            application/json:
              schema: {type: object, required: [exposure], properties: {exposure: {$ref: "#/components/schemas/Exposure"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/ports/{port}/close:
    parameters: *one_port
    post:
      summary: Close a port, which voids its URL and cuts its connections
      responses: *exposed

  /v1/sandboxes/{sandbox_id}/network-policy:
    parameters: [{$ref: "#/components/parameters/SandboxId"}]
    get:
      summary: Read the network policy; 404 if there is none
      responses:
        "200":
          description: The policy, as it was given
          headers: {ETag: {schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/NetworkPolicy"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/egress:
    parameters: [{$ref: "#/components/parameters/SandboxId"}]
    get:
      summary: List the gateway's decisions, oldest first
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/EgressDecision"}}}
        default: *error
  /v1/credential-references:
    post:
      summary: Store a secret, which no route returns
      parameters: [*key]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CredentialContent"
              required: [name, hosts]
              properties:
                provider: {const: berth}
                name: {type: string, pattern: "^[A-Za-z0-9_.-]{1,128}$"}
                request_id: {type: string, description: In place of Idempotency-Key}
              unevaluatedProperties: false
      responses:
        "201": &credential_id
          description: Its id
          content:
            application/json:
              schema:
                type: object
                required: [credential_reference_id]
                properties: {credential_reference_id: {type: string, format: uuid}}
        default: *error
    get:
      summary: List credentials by name
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Credential"}}}
        default: *error
  /v1/credential-references/{credential_reference_id}:
    parameters: [{name: credential_reference_id, in: path, required: true, schema: {type: string}}]
    put:
      summary: Rotate the value, in running sandboxes too; what else is left out stays
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CredentialContent", unevaluatedProperties: false}
      responses: {"200": *credential_id, default: *error}
    delete:
      summary: Delete a credential; 412 while a sandbox's policy uses it
      responses: {"204": {description: Deleted}, default: *error}

  /v1/templates:
    get:
      summary: List templates
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Template"}}}
        default: *error
  /v1/templates/{template_name}:
    parameters: [{name: template_name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a template
      responses:
        "200":
          description: The template
          content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}
        default: *error
    delete:
      summary: Delete a template with its releases, and cancel its builds
      parameters: [{name: untagged, in: query, description: Only the releases with no tag, schema: {type: boolean}}]
      responses: {"204": {description: Deleted}, default: *error}
  /v1/templates/{template_name}/tags/{tag}:
    parameters:
      - &template_name {name: template_name, in: path, required: true, schema: {$ref: "#/components/schemas/TemplateName"}}
      - {name: tag, in: path, required: true, schema: {$ref: "#/components/schemas/TemplateName"}}
    put:
      summary: Give a release the tag
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [release]
              properties: {release: {type: string, description: "name, name:tag or name@sha256:DIGEST"}}
      responses:
        "200":
          description: The template
          content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}
        default: *error
    delete:
      summary: Remove the tag; its release stays
      responses: {"204": {description: Removed}, default: *error}
  /v1/templates/{template_name}/builds:
    parameters: [*template_name]
    post:
      summary: Queue a build
      parameters: [*key]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Recipe"}}}
      responses:
        "202": &build
          description: The build
          content: {application/json: {schema: {$ref: "#/components/schemas/Build"}}}
        default: *error
    get: &list_builds
      summary: List builds, newest first
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Build"}}}
        default: *error
  /v1/builds:
    get: *list_builds
  /v1/templates/{template_name}/builds/{build_id}:
    parameters: &of_build [*template_name, {name: build_id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a build
      responses: {"200": *build, default: *error}
  /v1/templates/{template_name}/builds/{build_id}:cancel:
    parameters: *of_build
    post:
      summary: Cancel a build, unless it has ended
      responses: {"200": *build, default: *error}
  /v1/templates/{template_name}/builds/{build_id}/events:
    parameters: *of_build
    get:
      summary: Follow a build's log
      description: >-
        A `log` event for each line, with its `time`, `message` and `source` (builder or output); then
        `finished`, with the build.
      parameters: [*last_event]
      responses:
        "200": {description: Events, content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: *error
  /v1/build-contexts/{hash}:
    parameters: [{name: hash, in: path, required: true, description: Any hash of the content, schema: {type: string, pattern: "^[0-9a-f]{1,64}$"}}]
    put:
      summary: Store a tar archive, plain or gzip, for builds to use
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses: &context
        "200":
          description: The context
          content:
            application/json:
              schema:
                type: object
                required: [hash, size_bytes, expires_at]
                properties:
                  hash: {type: string}
                  size_bytes: {type: integer}
                  expires_at: {$ref: "#/components/schemas/Time"}
        default: *error
    get:
      summary: Whether the context is stored
      responses: *context
  /v1/operations/{operation_id}/events:
    parameters:
      - {name: operation_id, in: path, required: true, schema: {type: string, pattern: "^op_[0-9a-f-]{36}$"}}
    get:
      summary: List or follow an operation's milestones
      description: With Accept text/event-stream they come as they happen, and the stream ends with the operation.
      parameters: *paging
      responses:
        "200":
          description: A page, or events whose id is the sequence and whose name is the event_type
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Milestone"}}}
            text/event-stream: {schema: {$ref: "#/components/schemas/MilestoneEvent"}}
        default: *error

  /v1/sandboxes/{sandbox_id}/lifecycle-events:
    parameters: *sandbox
    get:
      summary: Follow the milestones of a sandbox's operations, from those under way until it is deleted
      responses:
        "200":
          description: Events, as for one operation
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/MilestoneEvent"}}}
        default: *error

  /v1/events:
    get:
      summary: Follow the organization's events
      description: From now, or from after the last event id, where 0 is before the oldest.
      parameters:
        - *last_event
        - {name: sandbox_id, in: query, schema: {type: string}}
        - {name: type, in: query, description: "Such as sandbox.running, or sandbox", schema: {type: string}}
        - {name: operation_id, in: query, schema: {type: string}}
        - {name: since, in: query, description: "Start this long ago, such as 10m", schema: {type: string}}
        - {name: follow, in: query, description: False ends at the newest, schema: {type: boolean, default: true}}
      responses:
        "200": {description: Events, content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: *error

  /v1/loopback-authority:
    get:
      summary: The authority that vouches for this API's HTTPS on loopback, and can for no other name
      responses:
        "200":
          description: Its certificate, in PEM
          content: {application/json: {schema: {type: object, required: [certificate], properties: {certificate: {type: string}}}}}
        default: *error

  /v1/sign-ins:
    post:
      summary: Make a code that signs a browser in, once and within two minutes
      description: 403 for a sign-in's own token.
      responses:
        "201":
          description: The code
          content:
            application/json:
              schema:
                type: object
                required: [code, expires_at]
                properties: {code: {type: string}, expires_at: {$ref: "#/components/schemas/Time"}}
        default: *error
  /v1/sign-ins:redeem:
    post:
      summary: Trade a code for a token, which stands in for the API key for 12 hours
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [code], properties: {code: {type: string}}}}}
      responses:
        "200":
          description: The token
          content:
            application/json:
              schema:
                type: object
                required: [token, org_name, operator, expires_at]
                properties:
                  token: {type: string}
                  org_name: {type: string}
                  operator: {type: boolean}
                  expires_at: {$ref: "#/components/schemas/Time"}
        default: *error
  /v1/sign-ins/current:
    delete:
      summary: Void the token that this request shows
      responses: {"204": {description: Signed out}, default: *error}

  /v1/pools:
    get:
      summary: List warm pools (operators)
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Pool"}}}
        default: *error
    put:
      summary: Set the pool of one template or snapshot at one size (operators)
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [minimum]
              properties:
                template: {type: string, default: seed, description: "name, name:tag or name@sha256:DIGEST"}
                snapshot_id: {type: string, description: In place of template}
                org: {type: string, description: "The id or name of whose that is; the caller's by default"}
                resources: {$ref: "#/components/schemas/Resources"}
                minimum: {type: integer, minimum: 0, maximum: 1000}
                maximum: {type: integer, minimum: 0, maximum: 1000, description: "The minimum by default; 0 removes the pool"}
      responses:
        "200":
          description: The pool, or null if it was removed
          content:
            application/json:
              schema:
                type: object
                required: [pool]
                properties: {pool: {oneOf: [{$ref: "#/components/schemas/Pool"}, {type: "null"}]}}
        default: *error
  /v1/nodes:
    get:
      summary: List nodes (operators)
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Node"}}}
        default: *error
  /v1/nodes/{node_id}:close:
    parameters: &node_in_path [{name: node_id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Place nothing more on a node, and suspend its sandboxes (operator)
      responses: &turning
        "200":
          description: How far that has got; call again until none remains
          content:
            application/json:
              schema:
                type: object
                required: [remaining, failures]
                properties:
                  remaining: {type: integer}
                  failures: {type: array, items: {type: object, required: [sandbox_id, message]}}
        default: *error
  /v1/nodes/{node_id}:drain:
    parameters: *node_in_path
    post:
      summary: Place nothing more on a node, and move its sandboxes to others with their processes alive (operator)
      responses: *turning
  /v1/nodes/{node_id}:
    parameters: *node_in_path
    delete:
      summary: Forget a node that is gone, and has no sandboxes (operator)
      responses:
        "204": {description: Forgotten}
        default: *error
  /v1/nodes/{node_id}:open:
    parameters: *node_in_path
    post:
      summary: Use a closed node again, and wake the sandboxes that ran on it (operator)
      responses: *turning
  /v1/orgs:
    post:
      summary: Create an organization (operators)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties: {name: {type: string, maxLength: 128}, limits: {$ref: "#/components/schemas/Limits"}}
      responses:
        "201":
          description: The organization
          content: {application/json: {schema: {$ref: "#/components/schemas/Organization"}}}
        default: *error
    get:
      summary: List organizations (operators)
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Organization"}}}
        default: *error
  /v1/orgs/{org}:
    parameters: [{name: org, in: path, required: true, description: Its id or name, schema: {type: string}}]
    patch:
      summary: Set the limits that are given, of an organization (operators)
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {limits: {$ref: "#/components/schemas/Limits"}}}
      responses:
        "200":
          description: The organization
          content: {application/json: {schema: {$ref: "#/components/schemas/Organization"}}}
        default: *error
  /v1/api-keys:
    post:
      summary: Create an API key (operators)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string, maxLength: 128}
                org: {type: string, description: "An organization's id or name; the caller's by default"}
                operator: *no
      responses:
        "201":
          description: The key, and the only sight of its secret
          content:
            application/json:
              schema:
                type: object
                required: [api_key, secret]
                properties: {api_key: {$ref: "#/components/schemas/ApiKey"}, secret: {type: string}}
        default: *error
    get:
      summary: List API keys (operators)
      parameters: *paging
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/ApiKey"}}}
        default: *error
  /v1/api-keys/{api_key_id}:
    parameters: [{name: api_key_id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Revoke an API key, which ends its requests, streams and tokens (operators)
      responses: &gone
        "204": {description: It is gone}
        default: *error

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: "An API key, which fixes the organization"}
    attachToken: {type: http, scheme: bearer, description: "One session's attach.token"}

  parameters:
    SandboxId: {name: sandbox_id, in: path, required: true, schema: {type: string, pattern: "^sbx_[0-9a-f-]{36}$"}}
    Limit: {name: limit, in: query, description: "0 means 100; at most 1000 are given", schema: {type: integer, minimum: 0, maximum: 65535}}
    Cursor: {name: cursor, in: query, description: The next_cursor of the page before, schema: {type: string}}
    LastEventId: {name: Last-Event-ID, in: header, schema: {type: integer, minimum: 0}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For 24 hours, a repeat of the request with this key has no further effect
      schema: {type: string, minLength: 1, maxLength: 1024}
    Prefer:
      name: Prefer
      in: header
      description: "`wait=N` holds the reply until the operation ends, or for N seconds"
      schema: {type: string}

  responses:
    Ok:
      description: Done
      content: {application/json: {schema: {type: object, required: [ok], properties: {ok: {const: true}}}}}
    Accepted:
      description: The operation is committed, and will end
      content:
        application/json:
          schema:
            type: object
            required: [operation_id, sandbox_id]
            properties:
              operation_id: {type: string}
              sandbox_id: {type: string}
              operation: {$ref: "#/components/schemas/Operation", description: Only if it has ended}
    Error:
      description: A refusal or a failure
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error", required: [request_id, details]}
    SessionError:
      description: A refusal or a failure
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Time: {type: string, format: date-time}
    Duration: {type: string, pattern: "^[0-9.]+[smhd]$", examples: [30s, 1.5m]}
    Base64: {type: string, pattern: "^[A-Za-z0-9+/]*={0,2}$"}
    Path: {type: string, minLength: 1, maxLength: 4096, description: "Absolute, or from the user's home"}
    User: {type: string, maxLength: 63, description: "A name or number; `user` by default, or root in a guest without one"}
    Environment:
      type: object
      maxProperties: 256
      propertyNames: {pattern: "^[A-Za-z_][A-Za-z0-9_]{0,127}$"}
      additionalProperties: {type: string, maxLength: 8192}
    Metadata:
      type: object
      maxProperties: 64
      additionalProperties: {type: [string, integer, boolean], maxLength: 1024}
    Page:
      type: object
      required: [data, next_cursor]
      properties: {data: {type: array}, next_cursor: &maybe_text {type: [string, "null"]}}
    Event:
      type: object
      description: One server-sent event
      required: [event, data]
      properties:
        id: {type: string}
        event: {type: string}
        data: {type: string, contentMediaType: &json application/json, contentSchema: {type: object}}
    FrameEvent:
      $ref: "#/components/schemas/Event"
      properties: {data: {contentMediaType: *json, contentSchema: {$ref: "#/components/schemas/Frame"}}}
    MilestoneEvent:
      $ref: "#/components/schemas/Event"
      properties: {data: {contentMediaType: *json, contentSchema: {$ref: "#/components/schemas/Milestone"}}}
    StatsEvent:
      $ref: "#/components/schemas/Event"
      properties: {data: {contentMediaType: *json, contentSchema: {$ref: "#/components/schemas/Stats"}}}
    Error:
      type: object
      required: [code, message, retryable]
      properties:
        code:
          enum: [invalid_request, unauthorized, forbidden, not_found, conflict, idempotency_conflict,
                 failed_precondition, rate_limited, quota_exceeded, service_unavailable, upstream_error, internal]
        message: {type: string}
        request_id: {type: string}
        retryable: {type: boolean}
        details:
          type: array
          items: {type: object, required: [key, value], properties: {key: {type: string}, value: {type: string}}}

    Resources:
      type: object
      properties:
        vcpu: {type: integer, minimum: 1, maximum: 32}
        memory_mib: {type: integer, minimum: 512, maximum: 8192}
        disk_mib: {type: integer, minimum: 1, maximum: 131072, description: "Sparse, and at least the template's size"}
    CreateSandbox:
      type: object
      properties:
        network_policy: {$ref: "#/components/schemas/NetworkPolicy"}
        template: {type: string, default: seed, description: "name, name:tag or name@sha256:DIGEST"}
        runtime: {enum: [fc, firecracker], description: Either means the microVM that the node runs}
        snapshot_id: {type: string, description: In place of template}
        name: {type: string, maxLength: 256}
        idle_timeout: {$ref: "#/components/schemas/Duration"}
        idle_action: {enum: [suspend, delete], default: suspend}
        auto_lifecycle: {$ref: "#/components/schemas/AutoLifecycle", description: In place of those two}
        max_lifetime: {$ref: "#/components/schemas/Duration", description: Then it is deleted}
        env: {$ref: "#/components/schemas/Environment"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        resources: {$ref: "#/components/schemas/Resources"}
    AutoLifecycle:
      type: object
      properties:
        wake: {type: object, properties: {"on": {type: array, items: {enum: [access, command]}}}}
        condition_sets:
          type: object
          properties:
            guest_activity: {type: object, properties: {max_guest_idle_extension: {$ref: "#/components/schemas/Duration"}}}
        stages:
          type: array
          maxItems: 100
          items:
            type: object
            required: [condition_set, at, action]
            properties:
              condition_set: {enum: [access_idle, command_idle, guest_activity]}
              at: {$ref: "#/components/schemas/Duration"}
              action: {enum: [none, pause, suspend, stop, delete]}
    PolicyChange:
      type: object
      required: [mode]
      properties: {mode: {enum: [set, inherit_template_default]}, policy: {type: object}}
    Snapshot:
      type: object
      required: [id, sandbox_id, parent_id, snapshot_type, state, label, origin, retention_tier, durable, stored_bytes,
                 size_bytes, resources, template, template_digest, failure_reason, created_at]
      properties:
        id: {type: string}
        sandbox_id: {type: string}
        parent_id: *maybe_text
        snapshot_type: {enum: [full, disk]}
        state: {enum: [creating, ready, failed]}
        label: *maybe_text
        origin: {enum: [checkpoint, fork, rolling, suspend, stop, kill, recovery, superseded, damaged]}
        retention_tier: {enum: [labelled, sandbox, rolling], description: "Kept until deleted, with its sandbox, or until thinned"}
        durable: {type: boolean}
        stored_bytes: {type: [integer, "null"], description: What it added to object storage}
        size_bytes: {type: [integer, "null"], description: The same}
        resources: {$ref: "#/components/schemas/Resources"}
        template: *maybe_text
        template_digest: *maybe_text
        failure_reason: *maybe_text
        created_at: {$ref: "#/components/schemas/Time"}
    Stats:
      type: object
      required: [sandbox_id, cpu_max, cpu_usage_usec, memory_max, memory_current, pids_max, pids_current,
                 network_tx_bytes, network_rx_bytes]
      properties:
        sandbox_id: {type: string}
        cpu_max: {type: string, description: "Quota and period in microseconds, as in a cgroup"}
        net_gateway_reachable: {type: boolean}
      additionalProperties: {type: [integer, "null"]}
    Sandbox:
      type: object
      required: [id, name, state, failure_code, conditions, template, template_digest, resources, metadata,
                 runtime, accelerator, node_id, created_at, updated_at]
      properties:
        id: {type: string}
        name: *maybe_text
        state:
          enum: [creating, starting, running, pausing, paused, resuming, suspending, suspended, restoring,
                 migrating, stopping, stopped, failed, deleting]
        failure_code: {enum: [runtime_failure, null]}
        conditions:
          type: array
          items:
            type: object
            required: [condition_type, status, reason, message]
            properties:
              condition_type: {enum: [ready, network_ready]}
              status: {enum: ["true", "false", unknown]}
              reason: {type: string, description: "The state, or `out_of_space` while a running sandbox's writes are held"}
              message: {type: string, description: "For a failed or held sandbox, the cause"}
        template: *maybe_text
        template_digest: *maybe_text
        resources: {$ref: "#/components/schemas/Resources", required: [vcpu, memory_mib, disk_mib]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        runtime: {enum: [firecracker, qemu, null]}
        accelerator: {enum: [kvm, emulated, null]}
        node_id: *maybe_text
        parent_id: {type: [string, "null"], description: The sandbox that it was forked from}
        snapshot_id: {type: [string, "null"], description: The snapshot that it was made from}
        latest_snapshot_id: {type: [string, "null"], description: "The one that it last took or went back to, or if that is deleted its nearest ancestor"}
        rolling_checkpoints: {type: boolean}
        recovery:
          type: [object, "null"]
          description: The last time that its VM ended unasked and it was brought back
          required: [cause, source, lost, snapshot_id, snapshot_created_at, recovered_at]
          properties:
            cause: {type: string}
            source: {enum: [disk, snapshot], description: "Its own disk, or an earlier snapshot because that disk was gone"}
            lost: {type: string, description: What that has cost}
            snapshot_id: {type: string, description: The snapshot that it went on from}
        idle_timeout: *maybe_text
        idle_action: *maybe_text
        expires_at: {type: [string, "null"], description: When a clock will next act on it}
        created_at: &time {$ref: "#/components/schemas/Time"}
        updated_at: *time
    Operation:
      type: object
      required: [id, kind, state, target_type, target_id, progress_message, terminal_error_code, terminal_error,
                 result, created_at, started_at, completed_at, updated_at]
      properties:
        id: {type: string}
        kind: {type: string, examples: [create_sandbox]}
        state: {enum: [queued, running, succeeded, failed, canceled, expired]}
        target_type: {type: string}
        target_id: {type: string}
        progress_message: {type: string}
        terminal_error_code: {type: [string, "null"], examples: [capacity_unavailable]}
        terminal_error:
          type: [object, "null"]
          required: [operation_id, kind, message]
          properties: {operation_id: {type: string}, kind: {type: string}, message: {type: string}}
        result:
          type: [object, "null"]
          required: [type]
          properties:
            type: {type: string}
            sandbox_id: {type: string}
            state: {type: string}
            action: *maybe_text
            snapshot_id: {type: string, description: "What it took, or started from"}
            sandbox_ids: {type: array, items: {type: string}, description: A fork's children}
            guest_stopped_us: {type: integer, description: How long a running guest stood still for the snapshot}
        created_at: *time
        started_at: &maybe_time {type: [string, "null"], format: date-time}
        completed_at: *maybe_time
        updated_at: *time

    TerminalSize:
      type: object
      required: [cols, rows]
      properties: {cols: &extent {type: integer, minimum: 1, maximum: 65535}, rows: *extent}
    CommandRequest:
      type: object
      description: A field's _base64 twin stands in for it with bytes that are not UTF-8.
      anyOf: [{required: [command]}, {required: [command_base64]}]
      properties:
        command: {type: array, minItems: 1, maxItems: 4096, items: {type: string}, description: "argv, with no shell"}
        command_base64: {type: array, items: *base64}
        cwd: *path
        cwd_base64: *base64
        env: {$ref: "#/components/schemas/Environment"}
        env_base64: {type: object, additionalProperties: *base64}
        user: *user
        timeout: {$ref: "#/components/schemas/Duration", description: Then its whole tree is killed}
        pty: {$ref: "#/components/schemas/TerminalSize"}
    Attach:
      type: object
      required: [url, token, expires_at, token_transport]
      properties:
        url: {type: string}
        events_url: *maybe_text
        token: {type: string, description: "Good for 5 minutes, and once used for as long as the session"}
        expires_at: *time
        token_transport: {type: array, items: {enum: [first_frame, sec_websocket_protocol, authorization_header]}}
    Command:
      type: object
      required: [session_id, process_id, sandbox_id, state, attach, created_at, updated_at, expires_at]
      properties:
        session_id: {type: string}
        process_id: {type: string}
        sandbox_id: {type: string}
        state: {type: string}
        attach: {$ref: "#/components/schemas/Attach"}
        created_at: *time
        updated_at: *time
        expires_at: *time
    Session:
      type: object
      required: [id, sandbox_id, kind, state, reconnect_count, scopes, attach, created_at, updated_at, expires_at]
      properties:
        id: {type: string}
        sandbox_id: {type: string}
        kind: *kind
        state: {enum: [pending, open, closed, revoked]}
        reconnect_count: {type: integer}
        scopes: {type: array, items: {type: string}}
        target_port: {type: [integer, "null"]}
        target_protocol: *maybe_text
        target_path: *maybe_text
        attach: {oneOf: [{$ref: "#/components/schemas/Attach"}, {type: "null"}], description: Only at its creation}
        created_at: *time
        updated_at: *time
        expires_at: *time
    Exposure:
      type: object
      required: [port, protocol, visibility, desired_state, apply_state, url, created_at, updated_at]
      properties:
        port: *port
        protocol: {const: tcp}
        visibility: {enum: [private, public]}
        desired_state: {enum: [open, closed]}
        apply_state: {const: applied}
        url: {type: [string, "null"], description: A private port's holds its key}
        created_at: *time
        updated_at: *time
    ExitStatus: {enum: [exited, signaled, timed_out]}
    ExitReason: {enum: [out_of_memory], description: Omitted if there is none}
    Frame:
      type: object
      required: [type]
      properties:
        type:
          enum: [command, attached, process_started, stdout, stderr, resync_required, process_exited,
                 file_event, input_accepted, control_accepted, error, closed]
        seq: {type: integer}
        data_base64: *base64
        exit_code: {type: integer}
        status: {$ref: "#/components/schemas/ExitStatus"}
        output_truncated: {type: boolean}
        reason: {type: string}
    Process:
      type: object
      required: [process_id, pid, command, cwd, user, tag]
      properties:
        process_id: {type: string}
        pid: {type: integer}
        command: {type: array, items: {type: string}}
        cwd: {type: string}
        user: {type: string}
        tag: *maybe_text
        state: {const: exited, description: This and the rest are omitted while it runs}
        exit_code: {type: integer}
        exit_status: {$ref: "#/components/schemas/ExitStatus"}
        signal: {type: [integer, "null"]}
        reason: {$ref: "#/components/schemas/ExitReason"}
        ended_at: *time

    Place:
      type: object
      anyOf: [{required: [path]}, {required: [path_base64]}]
      properties: {path: *path, path_base64: *base64, user: *user}
    FileContent:
      $ref: "#/components/schemas/Place"
      required: [data_base64]
      properties: {data_base64: *base64, append: *no}
    FileEntry:
      type: object
      required: [path, name, file_type, size_bytes, mode, modified_at, owner_uid, owner_gid, symlink_target, link_count]
      properties:
        path: {type: string}
        path_base64: {type: string, description: Only if the path is not UTF-8}
        name: {type: string}
        file_type: {enum: [file, directory, symlink, other]}
        size_bytes: {type: integer}
        mode: {type: integer, description: Permission bits}
        modified_at: *time
        owner_uid: {type: integer}
        owner_gid: {type: integer}
        symlink_target: *maybe_text
        link_count: {type: integer}

    TemplateName: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9._-]{0,127}$"}
    BuildCommand:
      description: Text for /bin/sh, or a program and its arguments
      oneOf: [{type: string}, {type: array, minItems: 1, items: {type: string}}]
    Recipe:
      type: object
      required: [from]
      properties:
        from:
          type: object
          description: One of template, image and archive
          properties:
            template: {type: string}
            image: {type: string, description: "In a registry; or scratch"}
            archive: {type: string, description: A context that is an OCI or Docker archive}
            username: {type: string}
            password: {type: string, description: Forgotten when the build ends}
            insecure: {type: boolean, description: "Accept plain HTTP, or any certificate"}
            add_user: {type: boolean, description: "Make `user` the image's user, adding it if need be"}
        steps: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Step"}}
        start_command: {$ref: "#/components/schemas/BuildCommand"}
        ready_command: {$ref: "#/components/schemas/BuildCommand"}
        tags: {type: array, default: [latest], maxItems: 32, items: {$ref: "#/components/schemas/TemplateName"}}
        description: {type: string}
        resources: {$ref: "#/components/schemas/Resources", description: "Of the build, and of sandboxes by default"}
        network_policy: {$ref: "#/components/schemas/NetworkPolicy", description: Of the steps}
        no_cache: {type: boolean}
    Step:
      type: object
      required: [type]
      properties:
        type: {enum: [run, install, copy, env, workdir, user]}
        label: {type: string, description: What the log calls it}
        no_cache: {type: boolean, description: Make it and all after it again}
        variables: {type: object, description: For this step alone, additionalProperties: {type: string}}
        command: {$ref: "#/components/schemas/BuildCommand", description: Of run}
        manager: {enum: [apt, pip, npm], description: "Of install, which acts as root"}
        packages: {type: array, items: {type: string}, description: Of install}
        context: {type: string, description: Of copy}
        source: {type: string, default: ., description: "Of copy: a file in the context, or a directory whose content is copied"}
        destination: {type: string, description: Of copy}
        owner: {type: string, description: "Of copy: USER or USER:GROUP; the template's user by default"}
        mode: {type: integer, description: Of copy}
        env: {type: object, description: Of env, additionalProperties: {type: string}}
        path: {type: string, description: Of workdir}
        user: {type: string, description: "Of user; and of run, for that step alone"}
        add: {type: boolean, description: "Of user: add it, with a home and sudo's rights, if it is missing"}
    Build:
      type: object
      required: [id, template, tags, state, digest, failed_step, error, created_at, completed_at]
      properties:
        id: {type: string}
        template: {type: string}
        tags: {type: array, items: {type: string}}
        state: {enum: [waiting, queued, building, succeeded, failed, canceled]}
        digest: *maybe_text
        failed_step: {type: [string, "null"], description: "base, a step's number from 1, or finalize"}
        error: *maybe_text
        created_at: *time
        completed_at: *maybe_text
    Template:
      type: object
      required: [name, description, variants, created_at, updated_at]
      properties:
        name: {type: string}
        description: *maybe_text
        variants:
          type: array
          items:
            type: object
            required: [reference, content_hash, has_base_snapshot, snapshots, resources]
            properties:
              reference: {type: string}
              content_hash: {type: string}
              built_at: *time
              artifact_size_bytes: {type: integer}
              has_base_snapshot: {type: boolean}
              snapshots: {type: array}
              resources: {$ref: "#/components/schemas/Resources"}
        created_at: *time
        updated_at: *time
    Pool:
      type: object
      required: [id, org_id, template, snapshot_id, resources, minimum, maximum, ready]
      properties:
        id: {type: string, description: "`default` for the one that --pool sets"}
        org_id: {type: [string, "null"], description: Null for a built-in template}
        template: {type: [string, "null"]}
        snapshot_id: {type: [string, "null"]}
        resources: {$ref: "#/components/schemas/Resources"}
        minimum: {type: integer}
        maximum: {type: integer}
        ready: {type: integer, description: Warm VMs on all nodes}
    Node:
      type: object
      required: [id, state, runtime, accelerator, runtime_reason, capacity, used, warm_vms, seen_at]
      properties:
        id: {type: string}
        state: {enum: [ready, unhealthy, draining, closed, lost]}
        fault: {type: [string, "null"], description: "Why it cannot start, capture or connect a sandbox"}
        sandboxes: {type: integer}
        runtime: {type: string}
        accelerator: {type: string}
        runtime_reason: {type: string, description: Why the node runs on these and on nothing better}
        capacity: &amount {type: object, properties: {vcpu: {type: integer}, memory_mib: {type: integer}}}
        used: *amount
        warm_vms: {type: integer}
        seen_at: *time
    NetworkPolicy:
      type: object
      description: Decided in this order - the platform's blocks, deny and allow by precedence, default_action
      additionalProperties: false
      properties:
        version: {enum: [v1, null]}
        egress:
          type: [object, "null"]
          additionalProperties: false
          properties:
            default_action: {enum: [allow, deny, null], default: deny}
            precedence: {enum: [allow, deny, null], default: deny, description: Which list decides what both name}
            allow: &egress_rules {type: [array, "null"], maxItems: 1024, items: {$ref: "#/components/schemas/EgressRule"}}
            deny: *egress_rules
        tls_interception: {enum: ["off", "on", null], default: "off"}
        tls_interception_exemptions: *egress_rules
        network_credential_rules: {type: [array, "null"], maxItems: 64, items: {$ref: "#/components/schemas/CredentialRule"}}
    Milestone:
      type: object
      required: [operation_id, sequence, event_type, event, created_at]
      properties:
        operation_id: {type: string}
        sequence: {type: integer, minimum: 1}
        event_type: {enum: [operation.created, operation.claimed, operation.completed, operation.failed, operation.canceled, operation.expired]}
        event:
          type: object
          required: [kind, sandbox_id]
          properties: {kind: {type: string}, sandbox_id: {type: string}, error_code: {type: string}, message: {type: string}, result: {type: object}}
        created_at: {type: string, format: date-time}
    EgressRule:
      type: object
      description: Has exactly one of ip, cidr, domain and wildcard_domain
      additionalProperties: false
      properties:
        ip: *maybe_text
        cidr: *maybe_text
        domain: *maybe_text
        wildcard_domain: {type: [string, "null"], examples: ["*.example.com"]}
        ports: {type: [array, "null"], minItems: 1, maxItems: 64, items: {type: integer, minimum: 1, maximum: 65535}}
    CredentialRule:
      type: object
      required: [rule_id, destination, credential_header_bindings]
      additionalProperties: false
      properties:
        rule_id: {type: string}
        destination:
          type: object
          required: [exact_host]
          additionalProperties: false
          properties: {exact_host: {type: string}, port: {type: [integer, "null"], default: 443}, path_prefix: *maybe_text}
        credential_header_bindings:
          type: array
          minItems: 1
          maxItems: 8
          items:
            $ref: "#/components/schemas/CredentialHeader"
            required: [header_name]
            oneOf: [{required: [credential_reference_id]}, {required: [value]}]
            properties:
              credential_reference_id: {type: string}
              value: {type: string, description: Plain text that is no secret}
            unevaluatedProperties: false
        supported_http_methods: {type: [array, "null"], minItems: 1, items: {type: string}, description: All by default}
    CredentialHeader:
      type: object
      properties:
        header_name: {type: string}
        prefix: {type: [string, "null"], description: Goes before the value, examples: ["Bearer "]}
        basic_user: {type: [string, "null"], description: Send the value as this user's password}
    CredentialContent:
      $ref: "#/components/schemas/CredentialHeader"
      description: The header is what `berth run --secret` binds; Authorization with "Bearer " by default
      required: [value]
      properties:
        value: {type: string, minLength: 4, maxLength: 8192, writeOnly: true}
        hosts: {type: array, minItems: 1, maxItems: 64, items: {type: string, description: "NAME or NAME:PORT"}}
    Credential:
      $ref: "#/components/schemas/CredentialHeader"
      required: [credential_reference_id, provider, name, hosts, header_name, created_at, updated_at]
      properties:
        credential_reference_id: {type: string, format: uuid}
        provider: {const: berth}
        name: {type: string}
        hosts: {type: array, items: {type: string}}
        created_at: *time
        updated_at: *time
    EgressDecision:
      type: object
      required: [time, protocol, host, port, verdict, rule, bytes_sent, bytes_received]
      properties:
        time: *time
        protocol: {enum: [dns, udp, tcp, http, tls, https], description: https is TLS that was intercepted}
        host: {type: string}
        port: {type: [integer, "null"]}
        verdict: {enum: [allow, deny]}
        rule: {type: string}
        credential_rule: *maybe_text
        error: {type: [string, "null"], description: Why what was allowed did not work}
        bytes_sent: {type: integer, description: Known once the connection has ended}
        bytes_received: {type: integer}
        skipped: {type: integer, description: Decisions with this verdict that the rate limit left out just before}
    Organization:
      type: object
      required: [id, name, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        limits: {$ref: "#/components/schemas/Limits"}
        used: {type: object, properties: {sandboxes: {type: integer}, vcpu: {type: integer}, memory_mib: {type: integer}}}
        created_at: *time
    Limits:
      type: object
      description: A null is no limit, or for the rate the setting --api-rate
      additionalProperties: false
      properties:
        sandboxes: {type: [integer, "null"], minimum: 0, description: In any state}
        vcpu: {type: [integer, "null"], minimum: 0, description: Of running and paused sandboxes}
        memory_mib: {type: [integer, "null"], minimum: 0, description: Of running and paused sandboxes}
        stored_gib: {type: [integer, "null"], minimum: 0, description: The sum of its snapshots' stored_bytes}
        requests_per_second: {type: [integer, "null"], minimum: 1, description: "With its API keys, to each replica of the API"}
    ApiKey:
      type: object
      required: [id, org_id, name, operator, created_at]
      properties:
        id: {type: string}
        org_id: {type: string}
        org_name: {type: string}
        name: {type: string}
        operator: {type: boolean}
        created_at: *time
