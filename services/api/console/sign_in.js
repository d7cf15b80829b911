// Signing in. A pasted key is exchanged for a token at once, so the browser never stores a key.
import { ApiError, call, storeSignIn, send } from "./api.js";
import { field, form } from "./dialog.js";
import { h } from "./dom.js";
import { messageOf } from "./format.js";
import { errorMessage } from "./widgets.js";

const SIGN_OUT_TIMEOUT_MS = 30_000;

/** @param {string} code From `berth open`, or made with a key. */
export async function redeem(code) {
  storeSignIn(await call("POST", "/sign-ins:redeem", { json: { code }, key: "" }));
}

/** Keeps the sign-in if its token may still be valid, so that the user can try again. */
export async function signOut() {
  try {
    await send("DELETE", "/sign-ins/current", { timeout: SIGN_OUT_TIMEOUT_MS });
    storeSignIn(null);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return;
    throw new Error(`Signing out failed, so you are still signed in. ${messageOf(error)}`);
  }
}

/** @param {unknown} [error] Why a code did not work. */
export function signInPage(error) {
  const key = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "[ -~]+",
  });

  async function exchangeKey() {
    const { code } = await call("POST", "/sign-ins", { key: key.value.trim() });
    await redeem(code);
  }

  return h(
    "main",
    { class: "sign-in" },
    h(
      "div",
      { class: "card stack" },
      h("img", { src: "/console/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", {}, "Sign in to Berth"),
      h("p", {}, "Run ", h("code", {}, "berth open"), " in a terminal, or paste an API key."),
      Boolean(error) && errorMessage(error),
      form(
        "Sign in",
        field("API key", key),
        h("button", { class: "primary" }, "Sign in"),
        exchangeKey,
      ),
    ),
  );
}
