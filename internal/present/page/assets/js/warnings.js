// What could not be judged, shown with the cluster that it concerns.

const WARNINGS_SHOWN = 2;
// These concern the report or the server, whichever cluster is in view.
const GENERAL_WARNINGS = ["filtered", "not-judging", "held", "provider-failed", "overlapping-lives"];

/** @param {Warning} warning */
function hidesFaults(warning) {
  return isBlinding(warning) || warning.code === "silent";
}

/**
 * A scan reads the present state, and has no audit events.
 * @param {Coverage} coverage
 */
function isScan(coverage) {
  return coverage.warnings.some((w) => w.code === "state-only");
}

/**
 * @param {Coverage} coverage
 * @param {ClusterWarnings} byCluster
 * @param {string} cluster Empty for all clusters.
 * @returns {Warning[]}
 */
function warningsOf(coverage, byCluster, cluster) {
  if (!cluster || (byCluster.size === 1 && byCluster.has(cluster))) return coverage.warnings;
  const own = byCluster.get(cluster) ?? [{ code: "no-node-writes", text: "Nothing is known of it." }];
  return [
    ...own.filter((w) => !GENERAL_WARNINGS.includes(w.code)).map((w) => ({ ...w, text: `Cluster ${cluster}: ${w.text}` })),
    ...coverage.warnings.filter((w) => GENERAL_WARNINGS.includes(w.code)),
  ];
}

/**
 * blindMarks labels a cluster, or one of its nodes, for which "no findings" proves nothing.
 * @param {Warning[]} warnings The cluster's own.
 * @returns {Content}
 */
function blindMarks(warnings = []) {
  const marks = new Map(warnings.filter(hidesFaults).map((w) => [w.code === "silent" ? "silent" : "blind", w.text]));
  return [...marks].map(([word, title]) => html("span.blind", { title }, word));
}

/**
 * showWarnings fills the band above the view. In one cluster's view, no warning that hides faults is folded away.
 * @param {Warning[]} warnings
 * @param {boolean} ofOneCluster
 */
function showWarnings(warnings, ofOneCluster) {
  const shown = warnings.filter((w, i) => i < WARNINGS_SHOWN || (ofOneCluster && hidesFaults(w)));
  const more = warnings.length - shown.length;
  const fresh = fill(html("div", null), shown.length > 0 && warningList(shown, more > 0 && html("a", { id: "more-warnings", href: link(["coverage"]) }, count(more, "more warning"))));
  const band = byId("warnings");
  if (band && band.textContent !== fresh.textContent) keepingPlace(() => fill(band, [...fresh.children]));
}
