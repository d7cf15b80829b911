// Signing in. A pasted key is exchanged for a token at once, so the browser never stores a key.
import { storeSignIn, send } from "./api.js";
import { field, form } from "./dialog.js";
import { h } from "./dom.js";
import { errorMessage } from "./widgets.js";

/** @param {string} code From `berth open`, or made with a key. */
export async function redeem(code) {
  storeSignIn(await (await send("POST", "/sign-ins:redeem", { json: { code }, key: "" })).json());
}

export async function signOut() {
  await send("DELETE", "/sign-ins/current").finally(() => storeSignIn(null));
}

/** @param {unknown} [error] Why a code did not work. */
export function signInPage(error) {
  const key = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "[ -~]+",
  });
  return h(
    "main",
    { class: "gate" },
    h(
      "div",
      { class: "card stack" },
      h("img", { src: "/console/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", {}, "Sign in to Berth"),
      h("p", {}, "Run ", h("code", {}, "berth open"), " in a terminal, or paste an API key."),
      Boolean(error) && errorMessage(error),
      form(field("API key", key), h("button", { class: "primary" }, "Sign in"), async () => {
        const { code } = await (await send("POST", "/sign-ins", { key: key.value.trim() })).json();
        await redeem(code);
      }),
    ),
  );
}
