// The table of clusters, worst first.

/** @typedef {{name: string, counts: Counts, open: Finding[], warnings: Warning[], rank: number[]}} ClusterRow */

/**
 * A cluster that cannot be judged ranks below one with a critical finding, and above all others.
 * @param {{findings: Finding[], coverage: Coverage, clusterWarnings: ClusterWarnings}} data
 * @returns {ClusterRow[]}
 */
function clusterRows({ findings, coverage, clusterWarnings }) {
  const openIn = Map.groupBy(findings.filter(isOpen), (f) => f.cluster);
  const rows = Object.entries(coverage.clusters).map(([name, counts]) => {
    const [open, warnings] = [openIn.get(name) ?? [], clusterWarnings.get(name) ?? []];
    const [critical, ...lesser] = SEVERITIES.map((severity) => open.filter((f) => f.severity === severity).length);
    return { name, counts, open, warnings, rank: [critical, Number(warnings.some(hidesFaults)), ...lesser] };
  });
  return rows.sort((a, b) => b.rank.map((n, i) => n - a.rank[i]).find(Boolean) ?? a.name.localeCompare(b.name));
}

/**
 * @param {{findings: Finding[], coverage: Coverage, clusterWarnings: ClusterWarnings}} data
 * @returns {Content}
 */
function clusterTable(data) {
  const rows = clusterRows(data);
  const unjudged = rows.filter((c) => c.warnings.some(hidesFaults)).length;
  /** @type {{name: string, class?: string, cell: (c: ClusterRow) => Content}[]} */
  const columns = [
    { name: "Cluster", cell: (c) => [html("a.result", { href: link([], { cluster: c.name }) }, c.name), blindMarks(c.warnings)] },
    { name: "Open findings", class: "counts", cell: (c) => (c.open.length ? severityCounts(c.open) : html("span.muted", null, c.warnings.some(hidesFaults) ? "unknown" : "none")) },
    figure("Nodes affected", (/** @type {ClusterRow} */ c) => new Set(c.open.map(nodeKey)).size, "Nodes with an open finding"),
    figure("Nodes", (/** @type {ClusterRow} */ c) => c.counts.nodes, "Nodes in the log"),
    { name: "Last event (UTC)", class: "whole", cell: (c) => c.counts.to && dateTime(c.counts.to) },
    { name: "Coverage", class: "prose", cell: (c) => coverageNote(c.warnings) },
  ];
  return [
    html("p.tally", { role: "status" }, openTally(data.findings), html("span", null, count(rows.length, "cluster"), unjudged > 0 && `, ${number(unjudged)} blind or silent`)),
    paged(rows, (/** @type {ClusterRow[]} */ page) => html("div.clusters", null, table(columns, page))),
  ];
}

/**
 * @param {Warning[]} warnings
 * @returns {Content}
 */
function coverageNote(warnings) {
  if (warnings.some(hidesFaults)) return warnings.filter(hidesFaults).map((w) => html("span.line.refused", null, w.text));
  return warnings.length > 0 && html("a", { href: link(["coverage"]), title: warnings.map((w) => w.text).join("\n") }, count(warnings.length, "note") + " on coverage");
}
