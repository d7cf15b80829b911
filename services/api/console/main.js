// The console's entry point: the header bar, and the routing from addresses to pages.
import { signedIn } from "./api.js";
import { nodesPage, poolsPage } from "./cluster.js";
import { fill, h } from "./dom.js";
import { oneLine } from "./format.js";
import { ignoreRepeatedPress, onKey, showKeys } from "./keys.js";
import { followEvents, isAnythingStale, refresh } from "./live.js";
import { sandboxPage } from "./sandbox.js";
import { sandboxesPage } from "./sandboxes.js";
import { secretsPage } from "./secrets.js";
import { redeem, signInPage, signOut } from "./sign_in.js";
import { snapshotsPage } from "./snapshots.js";
import { buildPage, templatesPage } from "./templates.js";
import { raiseToasts, toast } from "./toasts.js";
import { button, empty } from "./widgets.js";

const THEME = "berth.theme";
const SECTIONS = [
  { title: "Sandboxes", key: "s" },
  { title: "Snapshots", key: "c" },
  { title: "Secrets", key: "e" },
  { title: "Templates", key: "t" },
  { title: "Nodes", key: "o", forOperators: true },
  { title: "Pools", key: "p", forOperators: true },
];

/** What a pattern captures, apart from `rest`, is safe to use in an API path. @type {[RegExp, (signal: AbortSignal, ...groups: string[]) => View][]} */
const ROUTES = [
  [/^#\/sandboxes$/, sandboxesPage],
  [/^#\/sandboxes\/([\w-]+)(?=$|\/(?<tab>\w+)(?<rest>\/.*)?$)/, sandboxPage],
  [/^#\/snapshots$/, snapshotsPage],
  [/^#\/secrets$/, secretsPage],
  [/^#\/templates$/, templatesPage],
  [/^#\/templates\/(\w[\w.-]*)\/builds\/([\w-]+)$/, buildPage],
  [/^#\/nodes$/, nodesPage],
  [/^#\/pools$/, poolsPage],
];

const main = h("main", { tabindex: -1 });
const navigation = h("nav", { "aria-label": "Sections" });
let identity = "";
let signInLifetime = new AbortController();
/** @type {{ address?: string, view?: View, lifetime?: AbortController }} */
let shown = {};

function missingPage() {
  return {
    element: empty("There is no such page", h("a", { href: "#/sandboxes" }, "Go to the sandboxes")),
  };
}

/** @param {SignIn} signIn */
function showPage(signIn) {
  const hash = location.hash || "#/sandboxes";
  const sections = SECTIONS.filter(({ forOperators }) => signIn.operator || !forOperators).map(
    (section) => ({ ...section, href: `#/${section.title.toLowerCase()}` }),
  );
  const section = sections.find(({ href }) => hash.startsWith(href));
  const route = section && ROUTES.find(([pattern]) => pattern.test(hash));
  const match = route?.[0].exec(hash);
  const [address, ...groups] = match ?? [hash];

  if (address !== shown.address) {
    const lifetime = new AbortController();
    shown.lifetime?.abort();
    document.title = `${section?.title ?? "Not found"} · Berth`;
    shown = { address, lifetime, view: route?.[1](lifetime.signal, ...groups) ?? missingPage() };
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    fill(
      navigation,
      sections.map(({ title, key, href }) =>
        h(
          "a",
          { href, "aria-keyshortcuts": key, "aria-current": href === section?.href && "page" },
          title,
        ),
      ),
    );
    fill(main, shown.view?.element);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shown.view?.showTab?.(match?.groups?.tab, match?.groups?.rest);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

/** Closes the page first, because ending its shell needs the sign-in. @param {SignIn} signIn */
function closePageAndSignOut(signIn) {
  shown.lifetime?.abort();
  return signOut().catch((error) => {
    shown.address = undefined;
    showPage(signIn);
    throw error;
  });
}

/** A badge that says whether the page is up to date. It also follows the events that keep it so. @param {AbortSignal} signal */
function healthBadge(signal) {
  const element = h("span", { class: "badge idle" }, "connecting");
  /** @type {string} */
  let stream = "connecting";

  function draw() {
    const state = stream !== "reconnecting" && isAnythingStale() ? "stale" : stream;
    const tone = { live: "good", stale: "warn", reconnecting: "bad" }[state] ?? "idle";
    element.className = `badge ${tone}`;
    element.textContent = state;
  }
  addEventListener("stalechange", draw, { signal });
  followEvents("/events", signal, {
    onEvent: refresh,
    onStatus(error) {
      stream = error ? "reconnecting" : "live";
      draw();
      refresh();
    },
  });
  return element;
}

/** @param {SignIn} signIn */
function showFrame(signIn) {
  fill(
    document.body,
    h(
      "header",
      { class: "bar" },
      h(
        "a",
        { class: "brand", href: "#/sandboxes" },
        h("img", { src: "/console/icon.svg", alt: "", width: 24, height: 24 }),
        "Berth",
      ),
      navigation,
      h(
        "div",
        { class: "tools" },
        healthBadge(signInLifetime.signal),
        h(
          "span",
          { class: "org name", title: `Organization: ${oneLine(signIn.org_name)}` },
          oneLine(signIn.org_name),
        ),
        button("Shortcuts", showKeys, {
          class: "quiet",
          "aria-keyshortcuts": "?",
          title: "Keyboard shortcuts",
        }),
        button("Theme", switchTheme, { class: "quiet" }),
        button("Sign out", () => closePageAndSignOut(signIn), { class: "quiet" }),
      ),
    ),
    main,
  );
  raiseToasts();
}

/** @param {SignIn | null} signIn */
function identityOf(signIn) {
  return JSON.stringify([signIn?.org_name, signIn?.operator]);
}

/** @param {unknown} [error] Why signing in failed. */
function start(error) {
  const signIn = signedIn();
  identity = identityOf(signIn);
  signInLifetime.abort();
  signInLifetime = new AbortController();
  shown.lifetime?.abort();
  shown = {};
  if (signIn) {
    showFrame(signIn);
    showPage(signIn);
  } else {
    document.title = "Sign in · Berth";
    fill(document.body, signInPage(error));
    document.querySelector("input")?.focus();
  }
}

/** `berth open` uses the address #code=CODE, optionally followed by the path of a page. */
function navigate() {
  const [, code, page] = /^#code=(\w+)(.*)/.exec(location.hash) ?? [];
  const signIn = signedIn();
  if (code) {
    history.replaceState(null, "", page ? `#${page}` : "/");
    redeem(code).then(() => {
      // Anyone can send a link, so warn the user if it has changed the organization.
      if (signIn && signIn.org_name !== signedIn()?.org_name)
        toast(
          `That link has signed you out of ${oneLine(signIn.org_name)}, and in to another.`,
          "bad",
        );
    }, start);
  } else if (signIn && shown.view) {
    showPage(signIn);
  } else {
    start();
  }
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
addEventListener("hashchange", navigate);
addEventListener("signinchange", () => start());
// Another tab has signed in or out. This one keeps its page, and its shell, if that changes nothing.
addEventListener("storage", () => identityOf(signedIn()) !== identity && start());
addEventListener("click", ignoreRepeatedPress, { capture: true });
addEventListener("keydown", ignoreRepeatedPress, { capture: true });
addEventListener("keydown", onKey);
navigate();
