// What the console reads of the API's records, which schemas/openapi.yaml defines.

type Child = Node | string | number | false | null | undefined | Child[];
/** A path's bytes, one to a character, since a guest's paths need not be UTF-8. */
type RawPath = string;

interface SignIn {
  token: string;
  org_name: string;
  operator: boolean;
  expires_at: string;
}
interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}
interface Resources {
  vcpu: number;
  memory_mib: number;
  disk_mib: number;
}
interface Sandbox {
  id: string;
  name: string | null;
  state: string;
  template: string | null;
  resources: Resources;
  conditions: { status: string; reason: string; message: string }[];
  metadata: Record<string, string | number | boolean>;
  runtime: string | null;
  accelerator: string | null;
  node_id: string | null;
  parent_id: string | null;
  snapshot_id: string | null;
  latest_snapshot_id: string | null;
  idle_timeout: string | null;
  idle_action: string | null;
  recovery: { cause: string; lost: string; recovered_at: string } | null;
  created_at: string;
}
interface Operation {
  id: string;
  state: string;
  target_id: string;
  completed_at: string | null;
  terminal_error_code: string | null;
  terminal_error: { message: string } | null;
  result: { sandbox_ids?: string[] } | null;
}
interface Snapshot {
  id: string;
  sandbox_id: string;
  parent_id: string | null;
  state: string;
  label: string | null;
  origin: string;
  snapshot_type: string;
  retention_tier: string;
  template: string | null;
  durable: boolean;
  stored_bytes: number | null;
  created_at: string;
}
interface PathFields {
  path: string;
  path_base64?: string;
}
interface Change extends PathFields {
  change: "added" | "removed" | "modified";
}
interface FileEntry extends PathFields {
  file_type: string;
  size_bytes: number;
  mode: number;
  owner_uid: number;
  owner_gid: number;
  modified_at: string;
  symlink_target: string | null;
}
interface UsageSample {
  time: string;
  cpu_millicores: number;
  memory_used_bytes: number;
  memory_total_bytes: number;
  disk_used_bytes: number;
  disk_total_bytes: number;
}
interface EgressRule {
  domain?: string | null;
  wildcard_domain?: string | null;
  ip?: string | null;
  cidr?: string | null;
  ports?: number[] | null;
}
interface Policy {
  egress?: {
    default_action?: string | null;
    allow?: EgressRule[] | null;
    deny?: EgressRule[] | null;
  } | null;
  network_credential_rules?: { rule_id: string }[] | null;
}
interface Secret {
  credential_reference_id: string;
  name: string;
  hosts: string[];
  header_name: string;
  prefix?: string | null;
  basic_user?: string | null;
  updated_at: string;
}
interface Exposure {
  port: number;
  visibility: string;
  desired_state: string;
  /** Null for a closed port, which is never shown. */
  url: string;
  updated_at: string;
}
interface Process {
  process_id: string;
  pid: number;
  command: string[];
  cwd: string;
  user: string;
}
interface CommandResult {
  exit_code: number;
  stdout_base64: string;
  stderr_base64: string;
}
interface EgressDecision {
  decision_id: string;
  time: string;
  protocol: string;
  host: string;
  port: number | null;
  verdict: string;
  rule: string;
  credential_rule: string | null;
  error: string | null;
  bytes_sent: number;
  bytes_received: number;
  /** The host to allow, if this is a denial and that would help. */
  allow: string | null;
}
interface BusEvent {
  type: string;
  time: string;
  service: string;
  body: Record<string, unknown>;
}
interface Session {
  id: string;
  attach: { token: string };
}
interface Frame {
  type: string;
  id?: number;
  data_base64?: string;
  exit_code?: number;
  code?: string;
  message?: string;
  reason?: string;
}
interface Release {
  reference: string;
  artifact_size_bytes: number;
  resources: Resources;
}
interface Template {
  name: string;
  description: string | null;
  updated_at: string;
  variants: Release[];
}
interface Build {
  id: string;
  template: string;
  tags: string[];
  state: string;
  error: string | null;
  created_at: string;
  completed_at: string | null;
}
interface LogLine {
  time: string;
  source: string;
  message: string;
}
interface Pool {
  id: string;
  template: string | null;
  snapshot_id: string | null;
  resources: Resources;
  minimum: number;
  maximum: number;
  ready: number;
}
interface ClusterNode {
  id: string;
  state: string;
  runtime: string;
  accelerator: string;
  runtime_reason: string;
  fault: string | null;
  sandboxes: number;
  capacity: Resources;
  used: Resources;
  warm_vms: number;
  seen_at: string;
}

/** What a route shows. A view with `showTab` is kept when only the route's tab or rest changes. */
interface View {
  element: HTMLElement;
  showTab?: (tab?: string, rest?: string) => void;
}

/** What a dialog gives to its action. */
interface Attempt {
  /** The same for a retry whose first try may have worked. */
  idempotencyKey: string;
  /** Goes to another page, unless the dialog has been closed. */
  goTo(hash: string): void;
}

/**
 * The part of xterm.js that is used. Version 3, in Debian 12, has `on`; later ones have `onData`.
 */
interface Xterm {
  cols: number;
  rows: number;
  open(parent: HTMLElement): void;
  write(text: string): void;
  resize(cols: number, rows: number): void;
  reset(): void;
  focus(): void;
  attachCustomKeyEventHandler(passes: (event: KeyboardEvent) => boolean): void;
  on(name: "data", listener: (keys: string) => void): void;
  onData?(listener: (keys: string) => void): void;
}
interface Window {
  xterm: { Terminal: new (options: object) => Xterm };
}
