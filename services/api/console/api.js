// Calls the API. The token is sent in a header, because a browser would also send a cookie with
// requests made by a guest's pages.

const STORAGE_KEY = "berth.sign-in";

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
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

/**
 * Throws unless the API accepts the request.
 * @param {string} method @param {string} path Under /v1.
 * @param {RequestInit & { json?: object, key?: string }} options `key` replaces the token.
 */
export async function send(method, path, { json, key, ...options } = {}) {
  const headers = new Headers(options.headers);
  headers.set("Authorization", `Bearer ${key ?? signedIn()?.token}`);
  if (json) headers.set("Content-Type", "application/json");

  const body = json ? JSON.stringify(json) : options.body;
  const response = await fetch(`/v1${path}`, {
    ...options,
    method,
    headers,
    body,
    cache: "no-store",
  }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("Berth cannot be reached.");
  });
  if (response.ok) return response;

  // An error from a proxy in front of the API may not be JSON.
  const { message } = await response.json().catch(() => ({}));
  if (response.status === 401 && key === undefined) storeSignIn(null);
  throw new ApiError(response.status, message ?? `The server answered ${response.status}.`);
}

/** @template Reply @param {string} path @param {AbortSignal} [signal] @returns {Promise<Reply>} */
export async function get(path, signal) {
  return (await send("GET", path, { signal })).json();
}

/** @template Reply @param {string} path @param {object} json @returns {Promise<Reply>} */
export async function post(path, json) {
  return (await send("POST", path, { json })).json();
}

/**
 * The first page of a collection that may be too large to load whole.
 * @template Item @param {string} path @param {AbortSignal} [signal] @param {string[][]} [filters]
 * @returns {Promise<Page<Item>>}
 */
export function firstPage(path, signal, filters = []) {
  return get(`${path}?${new URLSearchParams([["limit", "1000"], ...filters])}`, signal);
}

/** Every item of a paged collection. @template Item @param {string} path @param {AbortSignal} [signal] */
export async function all(path, signal) {
  /** @type {Item[]} */
  const items = [];
  for (let query = ""; ; ) {
    /** @type {Page<Item>} */
    const page = await get(`${path}?limit=1000${query}`, signal);
    items.push(...page.data);
    if (!page.next_cursor) return items;
    query = `&cursor=${encodeURIComponent(page.next_cursor)}`;
  }
}

/**
 * Starts an operation, waits until it ends, and throws unless it succeeded.
 * @param {string} method @param {string} path @param {object} [json] @returns {Promise<Operation>}
 */
export async function runOperation(method, path, json) {
  const headers = { Prefer: "wait=30" };
  const accepted = await (await send(method, path, { json, headers })).json();
  let { operation } = accepted;
  while (!operation?.completed_at) {
    operation = await (
      await send("GET", `/operations/${accepted.operation_id}`, { headers })
    ).json();
  }
  if (operation.state === "succeeded") return operation;
  throw new Error(operation.terminal_error?.message ?? `The operation was ${operation.state}.`);
}
