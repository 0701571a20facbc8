// Shows the view that the address names, and keeps a live one fresh.

const REFRESH_INTERVAL = 10e3;
// A slow server is asked less often: the page waits this many times as long as the answer took.
const REFRESH_RESTRAINT = 10;
const LONGEST_REFRESH_INTERVAL = 60e3;
const RETRY_INTERVAL = 3e3;

const VIEWS = new Map([
  ["", { tab: "incidents", load: loadHome, draw: homeView }],
  ["findings", { tab: "findings", load: loadHome, draw: homeView }],
  ["finding", { tab: "findings", load: loadFinding, draw: findingView }],
  ["nodes", { tab: "nodes", load: loadNodes, draw: nodesView }],
  ["node", { tab: "nodes", load: loadNode, draw: nodeView }],
  ["writers", { tab: "writers", load: loadWriters, draw: writersView }],
  ["coverage", { tab: "coverage", load: loadCoverage, draw: coverageView }],
]);

function start() {
  const source = byId("contents") ? new FileSource() : new ServerSource();
  // The last data of each view, which is shown again only while the server is away.
  const kept = new Map();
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
      byId("update").hidden = true;
      byId("change-token").hidden = !source.token;
      byId("view").setAttribute("aria-busy", "true");
    }
    if (name === "token" && source.live) return askForToken();
    let wait = RETRY_INTERVAL;
    try {
      if (!kind) throw new Refusal(404, "The page has no such view.");
      const [loaded, clusterWarnings] = await Promise.all([kind.load(source, parts), source.clusterWarnings()]);
      if (turn !== latest) return;
      const data = { ...loaded, source, clusterWarnings };
      kept.set(name, { parts: String(parts), data });
      showState(data.coverage, source.live);
      present(kind, data, !refreshing);
      wait = Math.min(LONGEST_REFRESH_INTERVAL, Math.max(REFRESH_INTERVAL, REFRESH_RESTRAINT * (performance.now() - began)));
    } catch (error) {
      if (turn !== latest) return;
      if (error.status === 401 || error.status === 403) return askForToken(error);
      if (!(error instanceof Refusal)) console.error(error);
      if (error.isOutage || shown) showOutage(error);
      else if (kind && error.status === 404) fill(byId("outage"));
      if (!shown && error.isOutage && kept.get(name)?.parts === String(parts)) present(kind, kept.get(name).data, !refreshing);
      if (!shown) showFailure(error, !refreshing);
    }
    if (source.live) timer = setTimeout(refresh, wait);
  }

  function present(kind, data, arriving) {
    const version = source.live && JSON.stringify([data.version, [...data.clusterWarnings].map(([name, list]) => [name, list.map((w) => w.code)])]);
    function apply() {
      byId("update").hidden = true;
      Object.assign(shown, { data, version });
      keepingPlace(() => (shown.view.update ? shown.view.update(data) : mount(kind.draw(data), false)));
      warnAbout(data);
    }
    if (!shown) {
      warnAbout(data);
      shown = { data, version, view: mount(kind.draw(data), arriving) };
    } else if (version === shown.version) {
      byId("update").hidden = true;
    } else if (readerIsBusy(Boolean(shown.view.update))) {
      offerUpdate(shown.data.findings ?? [], data.findings ?? [], apply);
      keepingStill(() => warnAbout(data));
    } else {
      apply();
    }
  }

  function askForToken(refusal) {
    shown = null;
    kept.clear();
    for (const id of ["state", "outage", "warnings"]) fill(byId(id));
    mount(tokenView({ source, refusal }), true);
  }

  function refresh() {
    if (!document.hidden) return show(true);
    const turn = latest;
    document.addEventListener("visibilitychange", () => turn === latest && show(true), { once: true });
  }

  addEventListener("hashchange", () => show(false));
  history.scrollRestoration = "manual";
  addEventListener("click", (event) => {
    const anchor = event.target.closest("a[href^='#']");
    if (!anchor) return;
    notePlace(anchor);
    if (anchor.href === location.href) show(false);
  });
  byId("change-token").addEventListener("click", () => (location.hash = tokenLink()));
  addEventListener("keydown", onShortcut);
  setUpTheme();
  show(false);
}

function mount({ title, element, ...rest }, arriving) {
  const main = byId("view");
  document.title = `${visible(title)} · Taint Observer`;
  const scrolled = scrollY;
  fill(main, element).setAttribute("aria-busy", "false");
  // A chart needs its width, and the page needs the chart's height before it can scroll back.
  for (const surface of main.querySelectorAll(".surface")) surface.dispatchEvent(new Event("mounted"));
  if (arriving) returnToPlace();
  else scrollTo(0, scrolled);
  return rest;
}

function markTab(tab) {
  for (const a of byId("tabs").children) a.setAttribute("aria-current", a.dataset.tab === tab ? "page" : "false");
}

function showState(coverage, live) {
  const span = coverage.to && `, ${live || !coverage.from ? "the last at" : dateTime(coverage.from) + " to"} ${dateTime(coverage.to)} UTC`;
  fill(byId("state"), live && html("b.live", null, "Live"), isScan(coverage) ? `A scan of ${count(coverage.nodes, "node")}` : count(coverage.events, "event"), isScan(coverage) ? coverage.to && `, at ${dateTime(coverage.to)} UTC` : span);
  fill(byId("outage"));
}

function warnAbout({ coverage, clusterWarnings, timeline }) {
  const { name } = currentRoute();
  const cluster = timeline?.cluster ?? param("cluster");
  const keep = {
    coverage: () => false,
    // A finding says in its own words how a gap bears on it, so only blind spots are repeated above it.
    finding: hidesFaults,
    // The table of clusters has each one's own.
    "": (w) => homeMode(coverage) !== "clusters" || GENERAL_WARNINGS.includes(w.code),
  }[name];
  showWarnings(warningsOf(coverage, clusterWarnings, cluster).filter(keep ?? Boolean), Boolean(cluster));
}

function showOutage(error) {
  byId("state").querySelector(".live")?.remove();
  fill(byId("outage"), html("b", null, "Not up to date. "), `${error.message} The page keeps trying.`);
}

function showFailure(error, arriving) {
  const title = error.status === 404 ? "Not found" : "Could not load this view";
  mount({ title, element: notice(title, paragraph(error.message), paragraph(html("a", { href: link([]) }, "Go to the incidents"))) }, arriving);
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
