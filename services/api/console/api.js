// Calls the API. The token is sent in a header, because a browser would also send a cookie with
// requests made by a guest's pages.

const STORAGE_KEY = "berth.sign-in";

const TIMEOUT_MS = 120_000;
/** For requests whose work has no bound, such as restoring a tree. */
export const LONG_TIMEOUT_MS = 3_600_000;
const UNREACHABLE = "Berth cannot be reached.";

/** @typedef {RequestInit & { json?: object, key?: string, idempotencyKey?: string, timeout?: number }} Options `key` replaces the token. */

export class ApiError extends Error {
  /** @param {number} status @param {string} message @param {string} [code] */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** An operation that has ended without succeeding. */
export class OperationError extends Error {
  /** @param {string} message @param {string | null} [code] */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function isNotFound(error) {
  return error instanceof ApiError && error.status === 404;
}

/** For use with `catch`. @param {unknown} error */
export function nullIfNotFound(error) {
  if (isNotFound(error)) return null;
  throw error;
}

/** Whether the request, or an earlier try of it, may still have taken effect. @param {unknown} error */
export function mayHaveWorked(error) {
  return error instanceof ApiError ? error.status >= 429 : !(error instanceof OperationError);
}

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
export function newIdempotencyKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** The current sign-in, or null if there is none or it has expired. @returns {SignIn | null} */
export function signedIn() {
  const signIn = JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "null");
  return signIn && Date.parse(signIn.expires_at) > Date.now() ? signIn : null;
}

/**
 * Stores a sign-in, or removes it if given null, and fires `signinchange`.
 * @param {SignIn | null} signIn
 */
export function storeSignIn(signIn) {
  if (signIn) localStorage.setItem(STORAGE_KEY, JSON.stringify(signIn));
  else localStorage.removeItem(STORAGE_KEY);
  dispatchEvent(new Event("signinchange"));
}

/** @param {Response} response @param {boolean} usedToken */
async function errorOf(response, usedToken) {
  // An error from a proxy in front of the API may not be JSON.
  const { message, code } = await response.json().catch(() => ({}));
  if (response.status === 401 && usedToken) storeSignIn(null);
  return new ApiError(response.status, message ?? `The server answered ${response.status}.`, code);
}

/** @param {unknown} error From `fetch`, or from reading a body. @returns {never} */
function throwNetworkError(error) {
  const isLate = error instanceof DOMException && error.name === "TimeoutError";
  throw new Error(isLate ? "Berth did not answer in time." : UNREACHABLE);
}

/**
 * Throws unless the API accepts the request.
 * @param {string} method @param {string} path Under /v1.
 * @param {Options} options A `timeout` of 0 means none.
 */
export async function send(
  method,
  path,
  { json, key, idempotencyKey, timeout = TIMEOUT_MS, ...options } = {},
) {
  const headers = new Headers(options.headers);
  headers.set("Authorization", `Bearer ${key ?? signedIn()?.token}`);
  if (json) headers.set("Content-Type", "application/json");
  if (idempotencyKey) headers.set("Idempotency-Key", idempotencyKey);

  const signals = [options.signal ?? [], timeout ? AbortSignal.timeout(timeout) : []].flat();
  const response = await fetch(`/v1${path}`, {
    ...options,
    method,
    headers,
    body: json && JSON.stringify(json),
    cache: "no-store",
    signal: AbortSignal.any(signals),
  }).catch(throwNetworkError);
  if (response.ok) return response;
  throw await errorOf(response, key === undefined);
}

/** @template Reply @param {string} method @param {string} path @param {Options} options @returns {Promise<Reply>} */
export async function call(method, path, options) {
  return (await send(method, path, options)).json().catch(throwNetworkError);
}

/** @template Reply @param {string} path @param {AbortSignal} [signal] @returns {Promise<Reply>} */
export function get(path, signal) {
  return call("GET", path, { signal });
}

/** @template Reply @param {string} path @param {object} json @param {Options} [options] @returns {Promise<Reply>} */
export function post(path, json, options) {
  return call("POST", path, { json, ...options });
}

/**
 * Puts a file, with XMLHttpRequest because `fetch` reports no progress.
 * @param {string} path @param {File} file @param {AbortSignal} signal
 * @param {(bytesSent: number) => void} onProgress
 */
export async function upload(path, file, signal, onProgress) {
  const request = new XMLHttpRequest();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => request.abort());
  request.upload.addEventListener("progress", ({ loaded }) => onProgress(loaded));
  request.open("PUT", `/v1${path}`);
  request.setRequestHeader("Authorization", `Bearer ${signedIn()?.token}`);
  request.send(file);
  await new Promise((resolve) => request.addEventListener("loadend", resolve));

  const { status, responseText } = request;
  if (!status) throw new Error(UNREACHABLE);
  if (status !== 200) throw await errorOf(new Response(responseText, { status }), true);
}

/**
 * The first page of a collection that may be too large to load whole.
 * @template Item @param {string} path @param {AbortSignal} [signal] @param {string[][]} [filters]
 * @returns {Promise<Page<Item>>}
 */
export function firstPage(path, signal, filters = []) {
  return get(`${path}?${new URLSearchParams([["limit", "1000"], ...filters])}`, signal);
}

/** @template Item @param {string} path @param {AbortSignal} [signal] @returns {AsyncGenerator<Item[]>} */
export async function* pagesOf(path, signal) {
  /** @type {Page<Item>} */
  let page = await firstPage(path, signal);
  yield page.data;
  while (page.next_cursor) {
    page = await firstPage(path, signal, [["cursor", page.next_cursor]]);
    yield page.data;
  }
}

/** Every item of a paged collection. @template Item @param {string} path @param {AbortSignal} [signal] */
export async function all(path, signal) {
  /** @type {Item[]} */
  const items = [];
  for await (const page of pagesOf(path, signal)) items.push(...page);
  return items;
}

/**
 * Starts an operation, waits until it ends, and throws unless it succeeded.
 * @param {string} method @param {string} path @param {Options} [options] @returns {Promise<Operation>}
 */
export async function runOperation(method, path, options) {
  const headers = { Prefer: "wait=30" };
  /** @type {{ operation_id: string, operation?: Operation }} */
  const accepted = await call(method, path, { ...options, headers });
  let { operation } = accepted;
  while (!operation?.completed_at)
    operation = await call("GET", `/operations/${accepted.operation_id}`, { headers });
  if (operation.state === "succeeded") return operation;
  throw new OperationError(
    operation.terminal_error?.message ?? `The operation was ${operation.state}.`,
    operation.terminal_error_code,
  );
}
