// Shows the view that the address names, and keeps a live one fresh.

const REFRESH_INTERVAL = 10e3;
// A slow server is asked less often: the page waits this many times as long as the answer took.
const REFRESH_RESTRAINT = 10;
const WARNINGS_SHOWN = 2;

const VIEWS = new Map([
  ["findings", { tab: "findings", load: loadFindings, draw: findingsView }],
  ["finding", { tab: "findings", load: loadFinding, draw: findingView }],
  ["nodes", { tab: "nodes", load: loadNodes, draw: nodesView }],
  ["node", { tab: "nodes", load: loadNode, draw: nodeView }],
  ["writers", { tab: "writers", load: loadWriters, draw: writersView }],
  ["coverage", { tab: "coverage", load: loadCoverage, draw: coverageView }],
]);

function start() {
  const source = byId("contents") ? new FileSource() : new ServerSource();
  let shown = null;
  let latest = 0;
  let timer = 0;

  async function show(refreshing) {
    const turn = ++latest;
    const began = performance.now();
    const { name, parts } = currentRoute();
    const kind = VIEWS.get(name);
    clearTimeout(timer);
    if (!refreshing) {
      shown = null;
      markTab(kind?.tab);
      byId("view").setAttribute("aria-busy", "true");
    }
    try {
      if (!kind) throw new Refusal(404, "The page has no such view.");
      const data = await kind.load(source, parts, refreshing);
      if (turn !== latest) return;
      const version = source.live && JSON.stringify(data.version);
      if (!shown) shown = { view: mount(kind.draw(data), !refreshing) };
      else if (version !== shown.version) keepingPlace(() => (shown.view.update ? shown.view.update(data) : mount(kind.draw(data), false)));
      shown.version = version;
      showCoverage(data.coverage, name, source.live);
    } catch (error) {
      if (turn !== latest) return;
      if (error.status === 401 || error.status === 403) {
        shown = null;
        return askForToken(source, error, () => show(false));
      }
      showFailure(error, Boolean(shown), !refreshing);
    }
    if (source.live) timer = setTimeout(refresh, Math.max(REFRESH_INTERVAL, REFRESH_RESTRAINT * (performance.now() - began)));
  }

  function refresh() {
    if (!document.hidden) return show(true);
    const turn = latest;
    document.addEventListener("visibilitychange", () => turn === latest && show(true), { once: true });
  }

  addEventListener("hashchange", () => show(false));
  // The place in a list is kept with its history entry, for the way back.
  history.scrollRestoration = "manual";
  addEventListener("click", (event) => {
    const anchor = event.target.closest("a[href^='#']");
    if (!anchor) return;
    history.replaceState({ scrollY, href: anchor.getAttribute("href") }, "");
    if (anchor.href === location.href) show(false);
  });
  addEventListener("keydown", onShortcut);
  setUpTheme();
  show(false);
}

function mount({ title, element, ...rest }, arriving) {
  const main = byId("view");
  document.title = `${visible(title)} · Taint Observer`;
  // Holding the height keeps the scroll position while a chart waits for its first frame.
  main.style.minHeight = arriving ? "" : main.offsetHeight + "px";
  fill(main, element).setAttribute("aria-busy", "false");
  if (arriving) {
    const cameFrom = history.state && main.querySelector(`a[href="${CSS.escape(history.state.href)}"]`);
    (byId("token") ?? cameFrom ?? main).focus({ preventScroll: true });
    scrollTo(0, cameFrom ? history.state.scrollY : 0);
  }
  return rest;
}

function markTab(tab) {
  for (const a of byId("tabs").children) a.setAttribute("aria-current", a.dataset.tab === tab ? "page" : "false");
}

function showCoverage(coverage, viewName, live) {
  const span = coverage.to && `, ${live ? "the last at" : dateTime(coverage.from) + " to"} ${dateTime(coverage.to)} UTC`;
  fill(byId("state"), live && html("b.live", null, "Live"), count(coverage.events, "event"), span);
  fill(byId("outage"));
  // A finding says in its own words how a gap bears on it, so only blind spots are repeated above it.
  const warnings = viewName === "coverage" ? [] : viewName === "finding" ? coverage.warnings.filter(isBlinding) : coverage.warnings;
  const more = warnings.length - WARNINGS_SHOWN;
  keepingPlace(() => fill(byId("warnings"), warnings.length > 0 &&
    warningList(warnings.slice(0, WARNINGS_SHOWN), more > 0 && html("a", { id: "more-warnings", href: link(["coverage"]) }, count(more, "more warning")))));
}

function showFailure(error, hasView, arriving) {
  if (!(error instanceof Refusal) && !hasView) console.error(error);
  if (hasView) {
    byId("state").querySelector(".live")?.remove();
    fill(byId("outage"), html("b", null, "Not up to date. "), `The last refresh failed: ${error.message}. The page keeps trying.`);
    return;
  }
  const title = error.status === 404 ? "Not found" : "Could not load this view";
  mount({ title, element: notice(title, paragraph(error.message), paragraph(html("a", { href: link([]) }, "Go to the findings"))) }, arriving);
}

function askForToken(source, refusal, retry) {
  const input = html("input", { type: "password", id: "token", required: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*", "aria-label": "Read token" });
  function submit(event) {
    event.preventDefault();
    source.useToken(input.value.trim());
    retry();
  }
  for (const id of ["state", "outage", "warnings"]) fill(byId(id));
  const title = "This server asks for a token";
  const element = notice(title,
    paragraph("Enter one that has the right to read. It is kept in this tab until you close it."),
    html("form", { submit }, html("input", { hidden: true, autocomplete: "username", value: "taint-observer" }), input, html("button", null, "Open")),
    source.token && html("p.refused", { role: "alert" }, `Refused: ${refusal.message}`));
  mount({ title, element }, true);
}

function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const rows = [...document.querySelectorAll("a.finding")];
  const at = rows.indexOf(document.activeElement);
  const target = { "/": byId("search"), j: rows[at + 1], k: rows[at - 1] }[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
}

function setUpTheme() {
  const themes = ["auto", "light", "dark"];
  const button = byId("theme");
  function use(theme) {
    document.documentElement.dataset.theme = theme;
    button.textContent = "Theme: " + theme;
    remember("localStorage", "theme", theme);
  }
  button.addEventListener("click", () => use(themes[(themes.indexOf(document.documentElement.dataset.theme) + 1) % themes.length]));
  use(themes.find((theme) => theme === recall("localStorage", "theme")) ?? "auto");
}
