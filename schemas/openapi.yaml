openapi: 3.1.0
info:
  title: Berth
  version: 0.1.0
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: >-
    Berth gives each task of an AI agent its own microVM. Every route under /v1 is also under
    /api/v1, and GET routes answer HEAD. Unknown request fields are ignored, except in a network
    policy, a credential and an organization's limits. Later releases may add fields to responses,
    and values to their enumerations. Routes marked (operators) need an operator's key.
security: [{apiKey: []}]

paths:
  /:
    get:
      summary: Get the console's page
      security: []
      responses:
        "200": {description: The page, content: {text/html: {schema: {type: string}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /console/{file}:
    parameters: [{name: file, in: path, required: true, schema: {type: string}}]
    get:
      summary: Get one of the console's files. Their names may change in any release
      security: []
      responses:
        "200": {description: The file, content: {text/css: {}, text/html: {}, text/javascript: {}, image/svg+xml: {}}}
        default: *error
  /healthz:
    get:
      summary: Check that the API service is running
      security: []
      responses: &ok
        "200": {$ref: "#/components/responses/Ok"}
        default: *error
  /readyz:
    get:
      summary: Check that the API service can reach its database and the bus
      security: []
      responses: *ok
  /llms.txt:
    get:
      summary: "Get the guide to this API, as text"
      security: []
      responses:
        "200": {description: The guide, content: {text/plain: {schema: {type: string}}}}
        default: *error
  /mcp:
    post:
      summary: Send one JSON-RPC message of the Model Context Protocol
      parameters:
        - {name: allow, in: query, description: "The hosts that the agent's sandboxes may reach, separated by commas", schema: {type: string}}
        - {name: secret, in: query, description: "The credentials that the agent's sandboxes may use, separated by commas", schema: {type: string}}
        - {name: template, in: query, schema: {type: string}}
        - {name: scope, in: query, description: Any name. It separates agents that have the same allow and secret, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: The response, content: {application/json: {schema: {type: object, required: [jsonrpc, id]}}}}
        "202": {description: The notification was accepted}
        default: *error
  /openapi.json: &contract
    get:
      summary: Get this document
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
        - {name: state, in: query, description: "The states to list, separated by commas", schema: {type: string}}
      responses:
        "200":
          description: One page of the list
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
      summary: Change a sandbox's name, metadata or policies, or the size of a stopped one
      parameters: *operating
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string, maxLength: 256}
                unique_name: {type: boolean, default: false, description: Fail the operation with `conflict` if another sandbox of the organization has the name}
                metadata: {$ref: "#/components/schemas/Metadata"}
                resources: {$ref: "#/components/schemas/Resources", description: Only vcpu and memory_mib can be changed}
                network_policy:
                  $ref: "#/components/schemas/PolicyChange"
                  properties:
                    policy: {$ref: "#/components/schemas/NetworkPolicy"}
                    expected: {$ref: "#/components/schemas/NetworkPolicy", description: "The operation fails with failed_precondition unless the sandbox has this policy. {} stands for none"}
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
      summary: Continue a paused or suspended sandbox
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:resume:
    parameters: *sandbox
    post:
      summary: "Continue a paused or suspended sandbox, as wake does"
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:restore:
    parameters: *sandbox
    post:
      summary: "Wake a sandbox, or bring a failed one back from its newest snapshot"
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
      summary: Stop a sandbox even if its guest does not flush its files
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
              properties:
                label: {type: string, minLength: 1, maxLength: 256}
                rolling: {type: boolean, default: false, description: "Keep it only as long as a rolling checkpoint. It cannot have a label"}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:rollback:
    parameters: *sandbox
    post:
      summary: Replace the sandbox's memory and disk with those of a snapshot
      parameters: *operating
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [snapshot_name]
              properties: {snapshot_name: {type: string, description: The snapshot's id or label}}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:fork:
    parameters: *sandbox
    post:
      summary: "Make running copies, either all or none. Their ids are the operation's result.sandbox_ids"
      parameters: *operating
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                count: {type: integer, minimum: 1, maximum: 100, default: 1}
                snapshot_id: {type: string, description: The id or label of the snapshot to copy. By default a new snapshot is taken}
                metadata: {$ref: "#/components/schemas/Metadata"}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:enable_snapshots:
    parameters: *sandbox
    post:
      summary: "Turn rolling checkpoints on, which is the default"
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:disable_snapshots:
    parameters: *sandbox
    post:
      summary: Turn rolling checkpoints off
      parameters: *operating
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:set_timeout:
    parameters: *sandbox
    post:
      summary: "Change the idle timeout, and restart its timer"
      description: Gives 412 unless the sandbox's idle policy is a single access_idle stage.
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
      summary: Read a running sandbox's resource usage
      responses:
        "200":
          description: The usage
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/metrics-stream:
    parameters: *sandbox
    get:
      summary: "Stream a sandbox's resource usage every second, for as long as it runs"
      responses:
        "200":
          description: Events named `metrics`
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/StatsEvent"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/usage:
    parameters: *sandbox
    get:
      summary: "Read a running sandbox's usage over the last hour, as its guest reported it every five seconds"
      responses:
        "200":
          description: "The samples, oldest first"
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
          description: One page of the list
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
      summary: Delete a snapshot. This harms no sandbox and no other snapshot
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
      summary: "Run a command, and wait for it to end"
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
          description: "How the command ended, and up to 16 MiB of each output stream"
          content:
            application/json:
              schema:
                type: object
                required: [exit_code, status, stdout_base64, stderr_base64, output_truncated]
                properties:
                  exit_code: {type: integer, description: "If a signal ended the command, 128 plus the signal's number"}
                  status: {$ref: "#/components/schemas/ExitStatus"}
                  reason: {$ref: "#/components/schemas/ExitReason"}
                  stdout_base64: {type: string}
                  stderr_base64: {type: string}
                  output_truncated: {type: boolean}
        default: *error
  /v1/sandboxes/{sandbox_id}/commands:
    parameters: *sandbox
    post:
      summary: "Create a command, which starts when a client first attaches"
      description: "With `Accept` set to `text/event-stream`, this request also attaches, and the stream begins with a `command` frame."
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CommandRequest"
              properties:
                stdin: {type: boolean, description: Keep standard input open for a WebSocket}
                keep_stdin_open: {type: boolean, description: "Keep standard input open for the stdin route, however the command is attached"}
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
      summary: "List running processes, in order of their ids"
      parameters: &paging [*limit, *cursor]
      responses:
        "200":
          description: One page of the list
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
      summary: Read a process. It remains available for 15 minutes after it ends
      responses:
        "200":
          description: The process
          content: {application/json: {schema: {$ref: "#/components/schemas/Process"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/processes/{process_id}/output:
    parameters: *process
    get:
      summary: Read a process's output, as server-sent events
      parameters:
        - *last_event
        - {name: follow, in: query, description: "If false, the stream ends at the newest output", schema: {type: boolean, default: true}}
      responses:
        "200":
          description: Frames, from the oldest that is retained or from after the last event id
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/FrameEvent"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/processes/{process_id}:signal:
    parameters: *process
    post:
      summary: Send a signal to a process's group
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [signal], properties: {signal: {type: integer, minimum: 1, maximum: 64}}}
      responses: *ok
  /v1/sandboxes/{sandbox_id}/processes/{process_id}:kill:
    parameters: *process
    post:
      summary: Kill a process and every process that it has started
      responses: *ok
  /v1/sandboxes/{sandbox_id}/processes/{process_id}/stdin:
    parameters: *process
    post:
      summary: Write to a process whose standard input is open
      parameters: [{name: close, in: query, description: Close standard input after this body, schema: {type: boolean}}]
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
      summary: "Upload a file of any size, and create its parent directories"
      description: The file keeps its old content until all of the new content has arrived.
      parameters:
        - {name: mode, in: query, description: "Permissions, in decimal. 0 is the same as none; `files:write` can set it", schema: {type: integer, minimum: 0, maximum: 511}}
      requestBody: {content: *bytes}
      responses: &written
        "200":
          description: The file was written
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
                depth: {type: integer, minimum: 1, maximum: 64, default: 1}
                after: {type: string, description: "List the next 500 names after this one. It works only in a sandbox, and at depth 1"}
                after_base64: *base64
                contents:
                  type: boolean
                  default: false
                  description: >-
                    With `after`, fill the page with what is in the entries too. A small file then has `data_base64`, and
                    a directory is followed by its own entries. Either may be left out, and the page may end in the middle
                    of a subdirectory
      responses:
        "200":
          description: "The entries, sorted by name"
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
      summary: List the files that differ between this snapshot and another
      parameters:
        - {name: to, in: query, required: true, description: The other snapshot, schema: {type: string}}
        - {name: path, in: query, description: Compare only this file or tree, schema: {type: string, default: /}}
        - *limit
        - *cursor
      responses:
        "200":
          description: "One page of changes, in the order of a walk through the tree by name"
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
                        path_base64: {type: string, description: Present only if the path is not UTF-8}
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
                destination: {type: string, description: Where to restore it. By default this is the same path}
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
          description: All of the files were written
          content:
            application/json:
              schema: {type: object, required: [files_written], properties: {files_written: {type: integer}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/files:mkdir:
    parameters: *sandbox
    post:
      summary: "Create a directory, unless it exists"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Place", properties: {parents: {type: boolean, default: true}}}
      responses: *ok
  /v1/sandboxes/{sandbox_id}/files:remove:
    parameters: *sandbox
    post:
      summary: "Remove a file or directory, if it exists"
      parameters: [*key]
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
                command_base64: {type: array, items: {type: string}, description: "The same in base64, in place of command"}
                cwd: *path
                env: {$ref: "#/components/schemas/Environment"}
                user: *user
                size: {$ref: "#/components/schemas/TerminalSize"}
      responses: *session_made
  /v1/sandboxes/{sandbox_id}/processes/{process_id}:attach:
    parameters: *process
    post:
      summary: Get a session with a new token for a process or a terminal that has already started
      responses: *session_made
  /v1/sandboxes/{sandbox_id}/port-sessions:
    parameters: *sandbox
    post:
      summary: "Get a token for a port, even one that listens only on loopback"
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
      summary: Create a watch on a directory. It reports changes only while a client is attached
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
          description: One page of the list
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
      summary: "Revoke a session. This closes its connections, and ends a terminal's processes"
      responses: {"200": *a_session, default: *error}
  /v1/sessions/{session_id}/attach:
    parameters: *session
    get:
      summary: Attach to a session by WebSocket
      description: "The token may also be sent as a subprotocol, or in the first frame."
      security: [{attachToken: []}, {}]
      parameters:
        - *last_event
        - {name: half_close, in: query, description: "For a TCP port, send an `eof` message when the guest ends its direction", schema: *no}
      responses:
        "101": {description: "Frames as JSON text, or a TCP port's bytes as binary messages"}
        default: *session_error
  /v1/sessions/{session_id}/proxy:
    parameters: *session
    get: &proxied
      summary: "Forward a request for this path, or any path below it, to the session's port"
      security: *attached
      responses:
        2XX: &from_guest {description: The guest's response, content: {"*/*": {}}}
        3XX: *from_guest
        default: {description: "The guest's response, or an error from Berth", content: {"*/*": {}}}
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
          description: "The ports, sorted by number"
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
      summary: Close a port. This invalidates its URL and closes its connections
      responses: *exposed

  /v1/sandboxes/{sandbox_id}/network-policy:
    parameters: [{$ref: "#/components/parameters/SandboxId"}]
    get:
      summary: Read the network policy. Gives 404 if there is none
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
      parameters: [*limit, *cursor, {name: suggest, in: query, description: Adds the field allow, schema: {type: boolean}}]
      responses:
        "200":
          description: One page of the list
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/EgressDecision"}}}
        default: *error
  /v1/sandboxes/{sandbox_id}/denials:
    parameters: [{$ref: "#/components/parameters/SandboxId"}]
    get:
      summary: Summarize what was denied, and what would allow it. Waits for the audit to catch up with the gateway
      parameters: [{name: since, in: query, description: Only what was denied within this time, schema: {$ref: "#/components/schemas/Duration"}}]
      responses:
        "200":
          description: The first 20 distinct denials
          content:
            application/json:
              schema:
                type: object
                required: [denials, truncated]
                properties:
                  denials: {type: array, items: {$ref: "#/components/schemas/Denial"}}
                  truncated: {type: boolean}
        default: *error
  /v1/sandboxes/{sandbox_id}:allow:
    parameters: *sandbox
    post:
      summary: Allow more hosts in the network policy
      parameters: *operating
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Hosts"
              properties: {replace: {type: boolean, description: "First remove all egress rules, except those for the hosts of secrets"}}
      responses: *accepted
  /v1/sandboxes/{sandbox_id}:deny:
    parameters: *sandbox
    post:
      summary: Deny hosts in the network policy
      parameters: *operating
      requestBody: &hosts
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Hosts"}}}
      responses: *accepted
  /v1/host-lists:
    get:
      summary: List the organization's lists of hosts by name
      parameters: *paging
      responses:
        "200":
          description: One page of the list
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/HostList"}}}
        default: *error
  /v1/host-lists/{list_name}:
    parameters: [{name: list_name, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"}}]
    get:
      summary: Read a list of hosts
      responses:
        "200": &host_list
          description: The list
          content: {application/json: {schema: {$ref: "#/components/schemas/HostList"}}}
        default: *error
    put:
      summary: Create a list, or replace its hosts. Existing sandboxes are not affected
      requestBody: *hosts
      responses: {"200": *host_list, default: *error}
    delete:
      summary: Delete a list. Existing sandboxes are not affected
      responses: {"204": {description: Deleted}, default: *error}
  /v1/credential-references:
    post:
      summary: Store a secret. No route returns its value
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
                request_id: {type: string, description: An alternative to the Idempotency-Key header}
              unevaluatedProperties: false
      responses:
        "201": &credential_id
          description: The credential's id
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
          description: One page of the list
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Credential"}}}
        default: *error
  /v1/credential-references/{credential_reference_id}:
    parameters: [{name: credential_reference_id, in: path, required: true, schema: {type: string}}]
    put:
      summary: "Replace the value, in running sandboxes too. Fields that are left out keep their values"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CredentialContent", unevaluatedProperties: false}
      responses: {"200": *credential_id, default: *error}
    delete:
      summary: Delete a credential. Gives 412 while a sandbox's policy uses it
      responses: {"204": {description: Deleted}, default: *error}

  /v1/templates:
    get:
      summary: List templates
      parameters: *paging
      responses:
        "200":
          description: One page of the list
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
      parameters: [{name: untagged, in: query, description: Delete only the releases that have no tag, schema: {type: boolean}}]
      responses: {"204": {description: Deleted}, default: *error}
  /v1/templates/{template_name}/tags/{tag}:
    parameters:
      - &template_name {name: template_name, in: path, required: true, schema: {$ref: "#/components/schemas/TemplateName"}}
      - {name: tag, in: path, required: true, schema: {$ref: "#/components/schemas/TemplateName"}}
    put:
      summary: Point the tag at a release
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
      summary: "Remove the tag, and keep its release"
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
          description: One page of the list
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
      summary: Check whether the context is stored
      responses: *context
  /v1/operations/{operation_id}/events:
    parameters:
      - {name: operation_id, in: path, required: true, schema: {type: string, pattern: "^op_[0-9a-f-]{36}$"}}
    get:
      summary: List or follow an operation's milestones
      description: "With `Accept` set to `text/event-stream`, milestones are sent as they happen, and the stream ends with the operation."
      parameters: *paging
      responses:
        "200":
          description: "One page of milestones, or a stream in which each event's id is its sequence and its name is its event_type"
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
      summary: "Follow the milestones of a sandbox's operations, from those in progress until the sandbox is deleted"
      responses:
        "200":
          description: "A stream of milestones, in the same form as for one operation"
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/MilestoneEvent"}}}
        default: *error

  /v1/events:
    get:
      summary: Follow the organization's events
      description: "The stream starts now, or after the event that Last-Event-ID names. An id of 0 starts at the oldest event."
      parameters:
        - *last_event
        - {name: sandbox_id, in: query, schema: {type: string}}
        - {name: type, in: query, description: "An event such as sandbox.running, or all events of an entity such as sandbox", schema: {type: string}}
        - {name: operation_id, in: query, schema: {type: string}}
        - {name: since, in: query, description: "Start this long ago, such as 10m", schema: {type: string}}
        - {name: follow, in: query, description: "If false, the stream ends at the newest event", schema: {type: boolean, default: true}}
      responses:
        "200":
          description: Events
          headers: {Last-Event-ID: {description: Where to resume if the stream breaks before its first event, schema: {type: integer}}}
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
        default: *error

  /v1/loopback-authority:
    get:
      summary: Get the certificate authority for this API's HTTPS on loopback. It is valid for no other name
      responses:
        "200":
          description: Its certificate, in PEM
          content: {application/json: {schema: {type: object, required: [certificate], properties: {certificate: {type: string}}}}}
        default: *error

  /v1/sign-ins:
    post:
      summary: "Create a code that signs a browser in. It works once, within two minutes"
      description: Gives 403 if it is called with a sign-in's token in place of an API key.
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
      summary: "Exchange a code for a token, which has the API key's rights for 12 hours"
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
      summary: "Sign out, which invalidates this request's token"
      responses: {"204": {description: Signed out}, default: *error}

  /v1/pools:
    get:
      summary: List warm pools (operators)
      parameters: *paging
      responses:
        "200":
          description: One page of the list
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
                snapshot_id: {type: string, description: "A snapshot to start from, in place of a template"}
                org: {type: string, description: The id or name of the organization that owns the template or snapshot. By default it is the caller's}
                resources: {$ref: "#/components/schemas/Resources"}
                minimum: {type: integer, minimum: 0, maximum: 1000}
                maximum: {type: integer, minimum: 0, maximum: 1000, description: By default this equals the minimum. 0 removes the pool}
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
          description: One page of the list
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Node"}}}
        default: *error
  /v1/nodes/{node_id}:close:
    parameters: &node_in_path [{name: node_id, in: path, required: true, schema: {type: string}}]
    post:
      summary: "Stop placing sandboxes on a node, and suspend those that it has (operators)"
      responses: &turning
        "200":
          description: The progress so far. Call again until no sandbox remains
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
      summary: "Stop placing sandboxes on a node, and move those that it has to other nodes with their processes running (operators)"
      responses: *turning
  /v1/nodes/{node_id}:
    parameters: *node_in_path
    delete:
      summary: Forget a node that is gone and has no sandboxes (operators)
      responses:
        "204": {description: Forgotten}
        default: *error
  /v1/nodes/{node_id}:open:
    parameters: *node_in_path
    post:
      summary: "Use a closed node again, and wake the sandboxes that ran on it (operators)"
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
          description: One page of the list
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {items: {$ref: "#/components/schemas/Organization"}}}
        default: *error
  /v1/orgs/{org}:
    parameters: [{name: org, in: path, required: true, description: The organization's id or name, schema: {type: string}}]
    patch:
      summary: Change an organization's limits. Those that are left out keep their values (operators)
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
                org: {type: string, description: An organization's id or name. By default it is the caller's}
                operator: *no
      responses:
        "201":
          description: "The key with its secret, which is never returned again"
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
          description: One page of the list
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
        "204": {description: Revoked}
        default: *error

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: "An API key, which determines the organization"}
    attachToken: {type: http, scheme: bearer, description: "One session's attach.token"}

  parameters:
    SandboxId: {name: sandbox_id, in: path, required: true, schema: {type: string, pattern: "^sbx_[0-9a-f-]{36}$"}}
    Limit: {name: limit, in: query, description: "The number of items in a page. 0 means 100, and at most 1000 are returned", schema: {type: integer, minimum: 0, maximum: 65535}}
    Cursor: {name: cursor, in: query, description: The next_cursor of the previous page, schema: {type: string}}
    LastEventId: {name: Last-Event-ID, in: header, schema: {type: integer, minimum: 0}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: "Repeating the request with this key has no further effect for 24 hours, or for --keep-records if that is less"
      schema: {type: string, minLength: 1, maxLength: 1024}
    Prefer:
      name: Prefer
      in: header
      description: "`wait=N` delays the response until the operation ends or N seconds have passed"
      schema: {type: string}

  responses:
    Ok:
      description: Done
      content: {application/json: {schema: {type: object, required: [ok], properties: {ok: {const: true}}}}}
    Accepted:
      description: "The operation is recorded, and will end in success or failure"
      content:
        application/json:
          schema:
            type: object
            required: [operation_id, sandbox_id]
            properties:
              operation_id: {type: string}
              sandbox_id: {type: string}
              operation: {$ref: "#/components/schemas/Operation", description: Present only if the operation has ended}
    Error:
      description: The request was refused or failed
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error", required: [request_id, details]}
    SessionError:
      description: The request was refused or failed
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Time: {type: string, format: date-time}
    Duration: {type: string, pattern: "^[0-9.]+[smhd]$", examples: [30s, 1.5m]}
    Base64: {type: string, pattern: "^[A-Za-z0-9+/]*={0,2}$"}
    Path: {type: string, minLength: 1, maxLength: 4096, description: "An absolute path, or one relative to the user's home"}
    User: {type: string, maxLength: 63, description: "A name or a uid. By default it is the template's user, which is `user` in the built-in templates, or root in a guest that has no such account"}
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
        memory_mib: {type: integer, minimum: 512, maximum: 524288}
        disk_mib: {type: integer, minimum: 1, maximum: 131072, description: "The disk is sparse, and must be at least as large as the template's"}
    CreateSandbox:
      type: object
      properties:
        network_policy: {$ref: "#/components/schemas/NetworkPolicy"}
        allow: {$ref: "#/components/schemas/Hosts/properties/hosts", description: "The hosts that it may reach, in place of network_policy"}
        secrets: {type: array, maxItems: 64, items: {type: string}, description: "The names of the credentials that it may use, in place of network_policy"}
        template: {type: string, default: seed, description: "name, name:tag or name@sha256:DIGEST"}
        runtime: {enum: [fc, firecracker], description: Both values mean whichever VMM the node uses}
        snapshot_id: {type: string, description: "A snapshot to start from, in place of a template"}
        name: {type: string, maxLength: 256}
        unique_name: {type: boolean, default: false, description: Answer 409 if another sandbox of the organization has the name}
        idle_timeout: {$ref: "#/components/schemas/Duration"}
        idle_action: {enum: [suspend, delete], default: suspend}
        auto_lifecycle: {$ref: "#/components/schemas/AutoLifecycle", description: "An idle policy with stages, in place of idle_timeout and idle_action"}
        max_lifetime: {$ref: "#/components/schemas/Duration", description: "The sandbox is deleted after this time, whatever it is doing"}
        env: {$ref: "#/components/schemas/Environment"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        resources: {$ref: "#/components/schemas/Resources"}
    AutoLifecycle:
      type: object
      additionalProperties: false
      properties:
        wake: {type: object, additionalProperties: false, properties: {"on": {type: array, items: {enum: [access, command]}}}}
        condition_sets:
          type: object
          additionalProperties: false
          properties:
            access_idle: &condition_set
              type: object
              additionalProperties: false
              properties:
                kind: {type: string, description: "Accepted for SPACE's clients. The set's name implies it"}
                activity_source: {description: "The same"}
                max_guest_idle_extension: {$ref: "#/components/schemas/Duration"}
            command_idle: *condition_set
            guest_activity: *condition_set
        stages:
          type: array
          maxItems: 100
          items:
            type: object
            additionalProperties: false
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
        retention_tier: {enum: [labelled, sandbox, rolling], description: "A labelled snapshot is kept until it is deleted, a sandbox one as long as its sandbox, and a rolling one until it is thinned out"}
        durable: {type: boolean}
        stored_bytes: {type: [integer, "null"], description: The bytes that the snapshot added to object storage}
        size_bytes: {type: [integer, "null"], description: The same as stored_bytes}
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
              reason: {type: string, description: "The sandbox's state; or `out_of_space` while a running sandbox's writes are blocked, and `waiting_for_storage` while it waits for part of its snapshot"}
              message: {type: string, description: "The cause, if the sandbox has failed or its writes are blocked"}
        template: *maybe_text
        template_digest: *maybe_text
        resources: {$ref: "#/components/schemas/Resources", required: [vcpu, memory_mib, disk_mib]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        runtime: {enum: [firecracker, qemu, null]}
        accelerator: {enum: [kvm, emulated, null]}
        node_id: *maybe_text
        parent_id: {type: [string, "null"], description: The sandbox that it was forked from}
        snapshot_id: {type: [string, "null"], description: The snapshot that it was made from}
        latest_snapshot_id: {type: [string, "null"], description: "The snapshot that it last took or went back to. If that was deleted, its nearest ancestor"}
        rolling_checkpoints: {type: boolean}
        recovery:
          type: [object, "null"]
          description: The latest recovery after its VM ended unexpectedly
          required: [cause, source, lost, snapshot_id, snapshot_created_at, recovered_at]
          properties:
            cause: {type: string}
            source: {enum: [disk, snapshot], description: "Whether it booted from its own disk, or went back to an earlier snapshot because that disk was gone"}
            lost: {type: string, description: What the sandbox lost}
            snapshot_id: {type: string, description: The snapshot that it continued from}
        idle_timeout: *maybe_text
        idle_action: *maybe_text
        expires_at: {type: [string, "null"], description: When an idle stage or max_lifetime will next act on it}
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
            snapshot_id: {type: string, description: The snapshot that the operation took or started from}
            sandbox_ids: {type: array, items: {type: string}, description: The ids of a fork's copies}
            guest_stopped_us: {type: integer, description: "How long a running guest was stopped for the snapshot, in microseconds"}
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
      description: "For bytes that are not UTF-8, give a field's _base64 alternative in its place."
      anyOf: [{required: [command]}, {required: [command_base64]}]
      properties:
        command: {type: array, minItems: 1, maxItems: 4096, items: {type: string}, description: The program and its arguments. No shell interprets them}
        command_base64: {type: array, items: *base64}
        cwd: *path
        cwd_base64: *base64
        env: {$ref: "#/components/schemas/Environment"}
        env_base64: {type: object, additionalProperties: *base64}
        user: *user
        timeout: {$ref: "#/components/schemas/Duration", description: "After this time, the command and every process that it started are killed"}
        pty: {$ref: "#/components/schemas/TerminalSize"}
    Attach:
      type: object
      required: [url, token, expires_at, token_transport]
      properties:
        url: {type: string}
        events_url: *maybe_text
        token: {type: string, description: "It must first be used within 5 minutes, and then lasts as long as the session"}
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
        attach: {oneOf: [{$ref: "#/components/schemas/Attach"}, {type: "null"}], description: Present only in the response that creates the session}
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
        url: {type: [string, "null"], description: The URL of a private port contains its key}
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
        state: {const: exited, description: This field and those after it are omitted while the process runs}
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
      properties:
        data_base64: *base64
        append: *no
        mode: {type: integer, minimum: 0, maximum: 511, description: "Permissions, in decimal"}
    FileEntry:
      type: object
      required: [path, name, file_type, size_bytes, mode, modified_at, owner_uid, owner_gid, symlink_target, link_count]
      properties:
        path: {type: string}
        path_base64: {type: string, description: Present only if the path is not UTF-8}
        name: {type: string}
        file_type: {enum: [file, directory, symlink, other]}
        size_bytes: {type: integer}
        mode: {type: integer, description: Permission bits}
        modified_at: *time
        owner_uid: {type: integer}
        owner_gid: {type: integer}
        symlink_target: *maybe_text
        symlink_target_base64: {type: string, description: Present only if the target is not UTF-8}
        link_count: {type: integer}
        data_base64: {type: string, description: "The whole file, in a listing with `contents`"}

    TemplateName: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9._-]{0,127}$"}
    BuildCommand:
      description: Text for /bin/sh, or a program and its arguments
      oneOf: [{type: string}, {type: array, minItems: 1, items: {type: string}}]
    Recipe:
      type: object
      required: [from]
      properties:
        from: {$ref: "#/components/schemas/BuildBase"}
        steps: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Step"}}
        stages:
          type: array
          maxItems: 64
          description: Earlier stages, which are built in order. Later ones refer to them by their index
          items:
            type: object
            required: [from]
            properties:
              name: {type: string, description: The stage's name in the log}
              from: {$ref: "#/components/schemas/BuildBase"}
              steps: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Step"}}
        secrets: {type: object, description: "The values of secret mounts in base64, by id. They are deleted when the build ends", additionalProperties: {type: string}}
        dockerfile:
          type: object
          description: "Gives paths, users and values a Dockerfile's quoting and substitutions, and commands the image's shell"
          required: [escape]
          properties:
            escape: {enum: ['\', '`']}
            entrypoint: {type: [string, array], items: {type: string}, description: "What comes before the start command. By default it is the image's, if there is a start command"}
        start_command: {$ref: "#/components/schemas/BuildCommand"}
        ready_command: {$ref: "#/components/schemas/BuildCommand"}
        systemd: {type: boolean, description: "Whether the template boots with systemd. By default it does if its base template does, or if the start command is /sbin/init"}
        tags: {type: array, default: [latest], maxItems: 32, items: {$ref: "#/components/schemas/TemplateName"}}
        description: {type: string}
        resources: {$ref: "#/components/schemas/Resources", description: "The size of the build's sandbox, and the template's default size"}
        network_policy: {$ref: "#/components/schemas/NetworkPolicy", description: What the build's steps and the start command may reach}
        no_cache: {type: boolean}
    BuildBase:
      type: object
      description: "Give one of template, image, archive, snapshot_id and stage"
      properties:
        template: {type: string}
        image: {type: string, description: "An image in a registry, or scratch"}
        archive: {type: string, description: A build context that is an OCI or Docker archive}
        snapshot_id: {type: string}
        stage: {type: integer, minimum: 0, description: The index of an earlier stage}
        username: {type: string}
        password: {type: string, description: It is deleted when the build ends}
        insecure: {type: boolean, description: "Accept plain HTTP, or any certificate"}
        add_user: {type: boolean, description: "Make `user` the image's user, and add that account if it is missing"}
        triggers: {type: array, items: {type: string}, description: "With `dockerfile`: the image's ONBUILD triggers, which the stage's first steps carry out"}
    BuildInput:
      type: object
      description: "The files of an add step or a bind mount. Give one of context, stage, url, git and text"
      properties:
        context: {type: string, description: "A build context, as a plain tar archive of items numbered from 0: a directory as N.d, and a file as N/NAME"}
        stage: {type: integer, minimum: 0, description: The index of an earlier stage}
        paths: {type: array, items: {type: string}, description: The globs to take from the stage}
        parents: {type: boolean, description: "The stage's files keep their paths, or the part after /./"}
        exclude: {type: array, items: {type: string}, description: "Patterns as in .dockerignore, for files of the stage, URL or repository to leave out"}
        url: {type: string}
        git: {type: string, description: The URL of a repository}
        ref: {type: string, description: "The repository's branch, tag or commit"}
        directory: {type: string, description: The directory to take from the repository}
        keep_git: {type: boolean, description: Keep the repository's .git}
        checksum: {type: string, description: "The SHA-256 of the URL's file, or the start of the commit's hash, in hex"}
        text: {type: string, description: The content of one file}
        name: {type: string, description: That file's name}
        expand: {type: boolean, description: Substitute variables in the text}
    BuildMount:
      type: object
      required: [type]
      properties:
        type: {enum: [bind, cache, tmpfs, secret]}
        target: {type: string, description: Only a secret needs none}
        read_only: {type: boolean}
        input: {$ref: "#/components/schemas/BuildInput", description: "What a bind mount shows, or what a cache starts with"}
        id: {type: string, description: "The secret, or the name of the cache"}
        env: {type: string, description: A variable that gets the secret}
        size: {type: string, description: "The size of a tmpfs, such as 64m"}
        mode: {type: string, description: "The mode of a cache or a secret, in octal"}
        uid: {type: string}
        gid: {type: string}
    Step:
      type: object
      required: [type]
      properties:
        type: {enum: [run, install, copy, add, env, workdir, user]}
        label: {type: string, description: The step's name in the log}
        no_cache: {type: boolean, description: "Run this step and all later ones again, even if they are cached"}
        variables: {type: object, description: Variables for this step only, additionalProperties: {type: string}}
        command: {$ref: "#/components/schemas/BuildCommand", description: The command of a run step}
        program: {type: string, description: "The text of a script that starts with #!, which a run step runs instead of a command"}
        mounts: {type: array, maxItems: 64, items: {$ref: "#/components/schemas/BuildMount"}, description: The mounts of a run step}
        offline: {type: boolean, description: The run step has no network}
        arguments: {type: array, items: {type: object, additionalProperties: {type: string}}, description: "A Dockerfile's ARGs, which are set in order for this step and the later ones"}
        assumed: {type: object, additionalProperties: {type: string}, description: The step fails unless each key expands to its value}
        input: {$ref: "#/components/schemas/BuildInput", description: "What an add step copies, as a Dockerfile's COPY does"}
        chmod: {type: string, description: "The mode of an add step's files, such as 755 or u+x"}
        unpack: {type: boolean, description: The add step unpacks tar archives}
        manager: {enum: [apt, pip, npm], description: "The package manager of an install step, which runs as root"}
        packages: {type: array, items: {type: string}, description: The packages of an install step}
        context: {type: string, description: The build context of a copy step}
        source: {type: string, default: ., description: "What a copy step copies, either a file in the context or the content of a directory"}
        destination: {type: string, description: Where a copy or add step puts the files}
        owner: {type: string, description: "The owner of the files, as USER or USER:GROUP. For a copy step, the default is the template's user"}
        mode: {type: integer, description: The mode of a copy step's files}
        env: {type: object, description: The variables that an env step sets, additionalProperties: {type: string}}
        path: {type: string, description: The directory that a workdir step sets}
        user: {type: string, description: "The user that a user step sets, or that a single run step runs as"}
        add: {type: boolean, description: "In a user step, add the user with a home and sudo rights if it is missing"}
    Build:
      type: object
      required: [id, template, tags, state, digest, failed_step, error, created_at, completed_at]
      properties:
        id: {type: string}
        template: {type: string}
        tags: {type: array, items: {type: string}}
        state: {enum: [waiting, queued, building, succeeded, failed, canceled]}
        digest: *maybe_text
        failed_step: {type: [string, "null"], description: "Either base, a step's number counted from 1, or finalize"}
        error: *maybe_text
        triggers:
          type: [object, "null"]
          description: "If a Dockerfile's build failed because an image has ONBUILD triggers that the recipe lacks: those, under its `image` or `archive`"
          additionalProperties: {type: array, items: {type: string}}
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
              artifact_size_bytes: {type: integer, description: "The size of what is on its disk. For a release that was built before that was measured, the size of the disk"}
              has_base_snapshot: {type: boolean}
              snapshots: {type: array}
              resources: {$ref: "#/components/schemas/Resources"}
        created_at: *time
        updated_at: *time
    Pool:
      type: object
      required: [id, org_id, template, snapshot_id, resources, minimum, maximum, ready]
      properties:
        id: {type: string, description: "The id is `default` for the pool that --pool sets"}
        org_id: {type: [string, "null"], description: Null for a built-in template}
        template: {type: [string, "null"]}
        snapshot_id: {type: [string, "null"]}
        resources: {$ref: "#/components/schemas/Resources"}
        minimum: {type: integer}
        maximum: {type: integer}
        ready: {type: integer, description: The number of warm VMs on all nodes}
    Node:
      type: object
      required: [id, state, runtime, accelerator, runtime_reason, capacity, used, warm_vms, seen_at]
      properties:
        id: {type: string}
        state: {enum: [ready, unhealthy, draining, closed, lost]}
        fault: {type: [string, "null"], description: "Why the node cannot start, capture or connect a sandbox"}
        sandboxes: {type: integer}
        runtime: {type: string}
        accelerator: {type: string}
        runtime_reason: {type: string, description: Why the node chose this runtime and accelerator}
        capacity: &amount {type: object, properties: {vcpu: {type: integer}, memory_mib: {type: integer}}}
        used: *amount
        warm_vms: {type: integer}
        seen_at: *time
    NetworkPolicy:
      type: object
      description: "The platform's blocks decide first, then deny and allow in the order of precedence, and then default_action"
      additionalProperties: false
      properties:
        version: {enum: [v1, null]}
        egress:
          type: [object, "null"]
          additionalProperties: false
          properties:
            default_action: {enum: [allow, deny, null], default: deny}
            precedence: {enum: [allow, deny, null], default: deny, description: Which list wins if both match}
            allow: &egress_rules {type: [array, "null"], maxItems: 1024, items: {$ref: "#/components/schemas/EgressRule"}}
            deny: *egress_rules
        tls_interception: {enum: ["off", "on", null], default: "off"}
        tls_interception_exemptions: *egress_rules
        network_credential_rules: {type: [array, "null"], maxItems: 64, items: {$ref: "#/components/schemas/CredentialRule"}}
        egress_proxy:
          type: [object, "null"]
          description: A SOCKS5 proxy for the TCP connections that the policy allows
          required: [address]
          additionalProperties: false
          properties:
            address: {type: string, examples: ["proxy.example.com:1080"]}
            username: *maybe_text
            password: {type: [string, "null"], description: Is stored and read back as sealed_password}
            sealed_password: *maybe_text
            tls:
              type: [object, "null"]
              additionalProperties: false
              properties: {server_name: *maybe_text, ca_cert: *maybe_text}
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
          description: Has exactly one of exact_host and wildcard_host
          additionalProperties: false
          properties: {exact_host: *maybe_text, wildcard_host: *maybe_text, port: {type: [integer, "null"], default: 443}, path_prefix: *maybe_text}
        credential_header_bindings:
          type: array
          maxItems: 8
          items:
            $ref: "#/components/schemas/CredentialHeader"
            required: [header_name]
            oneOf: [{required: [credential_reference_id]}, {required: [value]}]
            properties:
              credential_reference_id: {type: string}
              value: {type: string, description: A literal value that is not secret}
            unevaluatedProperties: false
        supported_http_methods: {type: [array, "null"], minItems: 1, items: {type: string}, description: The methods that the rule covers. By default it covers all}
    CredentialHeader:
      type: object
      properties:
        header_name: {type: string}
        prefix: {type: [string, "null"], description: Text that goes before the value, examples: ["Bearer "]}
        basic_user: {type: [string, "null"], description: Send the value as this user's password}
    CredentialContent:
      $ref: "#/components/schemas/CredentialHeader"
      description: "The header is the one that `berth run --secret` sets. By default it is Authorization, with the Bearer prefix"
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
      required: [decision_id, time, protocol, host, port, verdict, rule, bytes_sent, bytes_received]
      properties:
        decision_id: {type: string, description: The same as in its egress.decided event}
        time: *time
        protocol: {enum: [dns, udp, tcp, http, tls, https], description: https means TLS that was intercepted}
        host: {type: string}
        port: {type: [integer, "null"]}
        verdict: {enum: [allow, deny]}
        rule: {type: string}
        credential_rule: *maybe_text
        error: {type: [string, "null"], description: Why an allowed flow failed}
        bytes_sent: {type: integer, description: Known once the connection has ended}
        bytes_received: {type: integer}
        skipped: {type: integer, description: How many decisions with this verdict the rate limit left out just before this one}
        allow: {type: [string, "null"], description: "Only with suggest. What to give to :allow, or null if this is no denial or allowing a host would not help"}
    Denial:
      type: object
      required: [host, port, protocol, rule, allow]
      properties:
        host: {type: string, description: Chosen by the guest}
        port: {type: [integer, "null"]}
        protocol: {type: string, description: As in an EgressDecision}
        rule: {type: string}
        allow: {type: [string, "null"], description: "What to give to :allow, or null if allowing a host would not help"}
    Hosts:
      type: object
      required: [hosts]
      properties:
        hosts:
          type: array
          minItems: 1
          maxItems: 1024
          items:
            type: string
            description: "A name, *.name, address or range, each with an optional :PORT; or @LIST; or, except in a list, all"
            examples: [example.com, "*.example.com:443", 192.0.2.0/24]
    HostList:
      type: object
      required: [name, hosts, updated_at]
      properties:
        name: {type: string}
        hosts: {type: array, items: {type: string}}
        updated_at: *time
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
      description: "Null means no limit, except that a null rate means the setting --api-rate"
      additionalProperties: false
      properties:
        sandboxes: {type: [integer, "null"], minimum: 0, description: The number of sandboxes that are not deleted}
        vcpu: {type: [integer, "null"], minimum: 0, description: The total for running and paused sandboxes}
        memory_mib: {type: [integer, "null"], minimum: 0, description: The total for running and paused sandboxes}
        stored_gib: {type: [integer, "null"], minimum: 0, description: The sum of its snapshots' stored_bytes}
        requests_per_second: {type: [integer, "null"], minimum: 1, description: "Requests with the organization's API keys, to each replica of the API"}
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
