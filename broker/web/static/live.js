// Fetches the page again now and then, and swaps in the parts marked data-live that have changed.
const EVERY_MS = 3000;
const TIMEOUT_MS = 8000;

function holdsSelection(part) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(part, true);
}

function role(element) {
  return ["href", "name", "value"].map(name => element.getAttribute(name)).join();
}

// The keyboard's focus, and what was typed there, pass to the same control in the new part.
function swap(part, next) {
  const focused = part.querySelector(":focus");
  part.replaceWith(next);
  const twin = focused && [...next.querySelectorAll(focused.tagName)].find(other => role(other) === role(focused));
  if (twin instanceof HTMLInputElement) twin.value = focused.value;
  twin?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const pairs = [...document.querySelectorAll("[data-live]")].map(part => [part, fresh.getElementById(part.id)]);
  if (pairs.some(([, next]) => !next)) throw new Error("an error came in place of this page");
  let state = "live";
  for (const [part, next] of pairs.filter(([part, next]) => !next.isEqualNode(part))) {
    if (holdsSelection(part)) state = "paused";
    else swap(part, next);
  }
  return state;
}

async function keepFresh() {
  if (!document.hidden) document.body.dataset.state = await refresh().catch(() => "offline");
  setTimeout(keepFresh, EVERY_MS);
}

setTimeout(keepFresh, EVERY_MS);
