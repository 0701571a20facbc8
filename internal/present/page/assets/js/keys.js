// Moving through results with the keyboard.

/** @returns {HTMLElement[]} */
function resultLinks() {
  return [...document.querySelectorAll("main a.result, main a.finding")].filter((e) => e instanceof HTMLElement);
}

/**
 * In the search box, Enter opens the first result and Down moves to it.
 * @param {KeyboardEvent} event
 * @param {() => Promise<void> | void} settled Waits for results that are still on their way.
 */
async function onSearchKey(event, settled) {
  if (event.isComposing || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
  event.preventDefault();
  await settled();
  const first = resultLinks()[0];
  if (event.key === "Enter") first?.click();
  else first?.focus();
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || (event.target instanceof Element && event.target.matches("input, select"))) return;
  const [rows, search] = [resultLinks(), byId("search")];
  if (event.key === "/" && !search) {
    event.preventDefault();
    history.pushState({ focus: "#search" }, "", link([]));
    dispatchEvent(new HashChangeEvent("hashchange"));
    return;
  }
  const at = rows.findIndex((row) => row === document.activeElement);
  const arrows = at < 0 ? {} : { ArrowDown: rows[at + 1], ArrowUp: rows[at - 1] ?? search };
  /** @type {Record<string, HTMLElement | null | undefined>} */
  const targets = { "/": search, j: rows[at + 1], k: rows[at - 1], ...arrows };
  const target = targets[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
}
