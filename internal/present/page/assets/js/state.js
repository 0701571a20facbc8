// Where a finding stands, and the order that follows from it.

/** @type {Map<string, Rule> | undefined} */
let knownRules;

/**
 * A newer server can hold kinds that this page does not know.
 * @param {string} kind
 * @returns {Rule}
 */
function ruleOf(kind) {
  knownRules ??= new Map(JSON.parse(document.body.dataset.rules ?? "[]").map((/** @type {Rule} */ rule) => [rule.kind, rule]));
  return knownRules.get(kind) ?? { kind, title: kind, help: "", staysOpen: false, endsQuiet: false };
}

/**
 * An episode that went quiet is "over", since nothing was put right.
 * @param {Finding} f
 */
function stateOf(f) {
  if (f.status === "open" && f.acknowledged) return "acknowledged";
  return f.status === "resolved" && ruleOf(f.kind).endsQuiet ? "over" : f.status;
}

/** @param {Finding} f */
function isOpen(f) {
  return stateOf(f) === "open";
}

/**
 * isDamage tells a taint that is wrong on the node from something that only happened there.
 * @param {Finding} f
 */
function isDamage(f) {
  return ruleOf(f.kind).staysOpen || Boolean(f.change) || (f.kind === "refused-taint" && f.reason !== "prevented");
}

/** @param {Finding} f */
function stateText(f) {
  const state = stateOf(f);
  return state === "resolved" && f.resolvedAt ? `resolved after ${duration(instant(f.resolvedAt) - instant(f.time))}` : state;
}

/**
 * urgentFirst puts open before closed, then the more severe, then the newer.
 * @param {Finding[]} findings
 */
function urgentFirst(findings) {
  const ranked = findings.map((f) => ({ f, rank: (isOpen(f) ? 0 : 10) + SEVERITIES.indexOf(f.severity), t: instant(f.time) }));
  return ranked.sort((a, b) => a.rank - b.rank || b.t - a.t).map(({ f }) => f);
}

/**
 * openTally counts the open findings, and names the rest aside.
 * @param {Finding[]} findings
 * @returns {Content}
 */
function openTally(findings) {
  const open = findings.filter(isOpen);
  const closed = findings.length - open.length;
  return [
    html("strong", null, count(open.length, "open finding")), open.length > 0 && ` on ${count(new Set(open.map(nodeKey)).size, "node")}`,
    severityCounts(open), closed > 0 && html("span", null, `${number(closed)} closed`),
  ];
}

/** @param {Finding[]} findings */
function severityCounts(findings) {
  return SEVERITIES.map((severity) => {
    const n = findings.filter((f) => f.severity === severity).length;
    return n > 0 && html("span.whole", null, severityBadge(severity), " ", number(n));
  });
}

/**
 * groupBy keeps the order in which keys first appear.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @returns {T[][]}
 */
function groupBy(items, keyOf) {
  return [...Map.groupBy(items, keyOf).values()];
}
