// The list of findings, worst first.

const FILTERS = [
  { name: "kind", label: "Any kind", values: (f) => [f.kind], text: (kind) => kindName(kind) },
  { name: "severity", label: "Any severity", values: (f) => [f.severity] },
  { name: "confidence", label: "Any confidence", values: (f) => [f.confidence] },
  { name: "status", label: "Any status", values: (f) => [f.status] },
  { name: "cluster", label: "Any cluster", values: (f) => [f.cluster] },
  { name: "culprit", label: "Any culprit", values: (f) => (f.culprit ? [f.culprit.writer] : []) },
  { name: "victim", label: "Any victim", values: (f) => (f.victim ? [f.victim.writer] : []) },
];

// worstFirst follows detect.Sort. A live server lists the newest first among equals.
function worstFirst(findings) {
  const place = (f) => 1000 * (f.status === "ignored") + 100 * SEVERITIES.indexOf(f.severity) + 10 * CONFIDENCES.indexOf(f.confidence) + (f.resolvedAt ? 1 : 0);
  return findings.map((f) => [place(f), f]).sort((a, b) => a[0] - b[0]).map(([, f]) => f);
}

function searchText(f) {
  const parties = [f.culprit, f.victim].flatMap((p) => (p ? [p.writer, p.user, p.userAgent, p.auditID] : []));
  return [f.id, f.kind, kindName(f.kind), f.change, f.reason, f.cluster, f.node, taintText(f.taint), f.workload, f.summary, ...parties].join(" ").toLowerCase();
}

async function loadFindings(source, _, refreshing) {
  const { findings, coverage, next } = await source.report(refreshing);
  const version = source.live && [coverage.warnings.map((w) => w.code), findings.length || coverage.nodeWrites, findings.map((f) => [f.id, f.status, f.severity, f.confidence, f.summary])];
  return { rows: worstFirst(findings).map((f) => ({ f })), coverage, truncated: Boolean(next), live: source.live, version };
}

function findingsView(data) {
  return listView("Findings", data, (redraw) => searchBox("Search nodes, taints, writers and ids", redraw), drawFindings);
}

function drawFindings({ rows, coverage, truncated, live }, redraw) {
  if (rows.length === 0) return noFindings(coverage, live);
  const matches = searchMatcher();
  const chosen = FILTERS.map((filter) => [filter, param(filter.name)]).filter(([, value]) => value);
  const shown = rows.filter((row) => matches(() => (row.text ??= searchText(row.f))) && chosen.every(([filter, value]) => filter.values(row.f).includes(value))).map((row) => row.f);
  const manyClusters = Object.keys(coverage.clusters).length > 1;
  const bySeverity = SEVERITIES.map((s) => [s, shown.filter((f) => f.severity === s).length]).filter(([, n]) => n);
  const total = shown.length === rows.length ? count(rows.length, "finding") : `${number(shown.length)} of ${count(rows.length, "finding")}`;
  return [
    html("div.filters", null, FILTERS.map((filter) => filterMenu(filter, rows, redraw))),
    html("p.tally", { role: "status" },
      html("strong", null, total), ` on ${count(new Set(shown.map(nodeKey)).size, "node")}`,
      bySeverity.map(([severity, n]) => html("span", null, severityBadge(severity), " ", number(n))),
      truncated && html("span", null, "These are the newest. Older ones are in the API.")),
    shown.length ? paged(shown, (page) => findingList(page, manyClusters))
      : notice("No finding matches", paragraph(html("a", { href: link([]) }, "Clear the search and filters"), ", or ", html("a", { href: link(["nodes"], { q: param("q") }) }, "look for a node's timeline"), ".")),
  ];
}

function filterMenu(filter, rows, redraw) {
  const chosen = param(filter.name);
  const counts = new Map(chosen ? [[chosen, 0]] : []);
  for (const { f } of rows) {
    for (const value of filter.values(f)) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  if (counts.size < 2 && !chosen) return null;
  const change = (event) => {
    setParams({ [filter.name]: event.target.value, page: "" });
    redraw();
  };
  const options = [...counts].sort((a, b) => b[1] - a[1]).map(([value, n]) => html("option", { value, selected: value === chosen }, `${filter.text?.(value) ?? value} (${number(n)})`));
  return html(`select.${chosen && "chosen"}`, { id: "filter-" + filter.name, "aria-label": filter.name, change }, new Option(filter.label, ""), options);
}

function findingList(findings, withCluster) {
  return html("ol.findings", null, findings.map((f) => html("li", null,
    html("a.finding", { href: findingLink(f.id), "data-kind": f.kind, "data-status": f.status },
      html("span.what", null, severityBadge(f.severity), html("span", null, kindName(f.kind))),
      html("span.story", null, html("span.summary", null, f.summary), html("span.where", null, code(f.node), withCluster && ` in ${f.cluster}`, f.harm && html("b", null, harmText(f.harm)))),
      html("span.when", null, html("span", null, html("b", null, f.status), ` · ${f.confidence} confidence`), html("time", { datetime: f.time }, dateTime(f.time)))))));
}

function harmText({ bound, evicted }) {
  return [bound && `${count(bound.length, "pod")} bound meanwhile`, evicted && `${count(evicted.length, "pod")} evicted`].filter(Boolean).join(", ");
}

// noFindings tells a healthy cluster from one that could not be judged.
function noFindings(coverage, live) {
  if (coverage.events === 0) {
    return notice("No audit event has arrived",
      paragraph("Point an apiserver at this server. ", code("observer policy"), " and ", code("observer webhook-config"), " print what it needs."),
      paragraph("If one already sends, this says why nothing shows:"), doctorCommand());
  }
  if (coverage.warnings.some((w) => w.code === "filtered")) {
    return notice("No finding passed the filters", paragraph("Write the report again without them to see what the log holds."));
  }
  if (!coverage.warnings.every((w) => MINOR_WARNINGS.includes(w.code))) {
    return notice("No findings, but this is not an all-clear", paragraph("Not everything that happened to taints has been judged. The warning above says what is missing."), live && doctorCommand());
  }
  return notice("No findings",
    paragraph(`Nothing was wrong in ${count(coverage.nodeWrites, "node write")} on ${count(coverage.nodes, "node")}.`, live && " New findings appear here by themselves."),
    paragraph(html("a", { href: link(["writers"]) }, "See which writers could still lose an update"), ", or ", html("a", { href: link(["nodes"]) }, "open a node's timeline"), "."));
}

function serverAddress() {
  return new URL(".", location.href).href.replace(/\/$/, "");
}

function doctorCommand() {
  return copyable("observer doctor --server " + serverAddress());
}
