// One finding: its picture, and beside it the lists, the explanation and the fix.

async function loadFinding(source, [id]) {
  if (!id) throw new Refusal(404, "The link names no finding.");
  const finding = await source.finding(id);
  // Retention keeps a finding for longer than its node's history.
  const gone = (error) => {
    if (error.status !== 404) throw error;
    return { cluster: finding.cluster, node: finding.node, end: finding.time, lives: [], findings: [] };
  };
  const [timeline, coverage] = await Promise.all([source.timeline(finding.cluster, finding.node).catch(gone), source.coverage()]);
  return { finding, timeline, coverage, source, version: [finding, timelineVersion(timeline)] };
}

function findingView({ finding: f, timeline, source }) {
  const model = chartModel(timeline, f);
  const others = worstFirst(timeline.findings.filter((other) => other.id !== f.id));
  const detail = f.change ?? f.reason;
  const element = [
    html("header.headline", null,
      html("p.labels", null, severityBadge(f.severity), html("b", null, kindName(f.kind), detail && `: ${detail}`),
        html("span", null, `${f.confidence} confidence`), html("span", null, f.status, f.resolvedAt && ` after ${duration(instant(f.resolvedAt) - instant(f.time))}`), html("span", null, code(f.id))),
      html("h1", null, f.summary),
      html("p.muted", null, "Node ", html("a", { href: nodeLink(f) }, code(f.node)), ` in cluster ${f.cluster}, ${dateTime(f.time)} UTC`),
      standing(f)),
    html("div.columns", null,
      html("div.stack", null,
        f.deadlock && deadlockCard(f.deadlock),
        chart(model),
        card("Evidence", evidenceList(f, model)),
        others.length > 0 && html("section", null, html("h2", null, "Also on this node"), paged(others, findingList, "others")),
        eventTable(model, false)),
      html("aside.stack", null,
        f.race && card("The taint list", listMatrix(f)),
        explanation(f),
        f.harm && card(harmText(f.harm), [...(f.harm.bound ?? []), ...(f.harm.evicted ?? [])].map((pod) => html("code.line", null, pod))),
        partyCard("Culprit", f.culprit),
        partyCard("Victim", f.victim),
        card("For a bug report", copyable(`observer explain ${f.id} ${source.live ? "--server " + serverAddress() : "AUDIT-LOG"}`), source.live && witnessButton(source, f.id)))),
  ];
  return { title: `${kindName(f.kind)} on ${f.node}`, element };
}

function standing(f) {
  const text = {
    withdrawn: "Withdrawn: later events or a change of configuration cleared this finding. It accuses nobody.",
    superseded: "Superseded: another finding on this node explains this one.",
    ignored: `Ignored by the configuration: ${f.ignoredBecause ?? "no reason given"}`,
  }[f.status];
  return text && html("p.standing", null, text);
}

function explanation(f) {
  return html("section.card", null,
    f.why && [html("h2", null, "Why"), paragraph(f.why)],
    f.causedBy && paragraph(html("a", { href: findingLink(f.causedBy) }, "See the lost update that caused it")),
    html("h2", null, "Fix"), paragraph(f.fix),
    f.command && copyable(f.command),
    f.deadlock && copyable(f.deadlock.toleration));
}

function evidenceList(f, model) {
  return html("ol.evidence", null, (f.evidence ?? []).map((e, i) => html("li", { "data-color": model.colorOf(e.writer) },
    html("span.step", { "aria-hidden": "true" }, i + 1),
    html("time", { datetime: e.time, title: e.time }, clock(instant(e.time), 3)),
    html("span.muted.whole", null, e.resourceVersion && `rv ${e.resourceVersion}`),
    html("b", null, e.writer),
    html("span", { title: e.auditID && `auditID ${e.auditID}` }, e.text.split(/; (?=[-+~] )/).map((part) => html(/^[-+~] /.test(part) ? "code.line" : "span.line", null, part))))));
}

// listMatrix has a row for each taint, and a column for each state of the list.
function listMatrix({ race, taint }) {
  const lists = [
    race.base && { name: "Its copy", note: race.base.resourceVersion && `rv ${race.base.resourceVersion}`, taints: race.base.taints ?? [] },
    { name: "Before", taints: race.before ?? [] },
    { name: "Sent", taints: race.sent ?? [] },
    { name: "After", taints: race.after ?? [] },
  ].filter(Boolean);
  const all = lists.flatMap((list) => list.taints);
  const rows = all.filter((t, i) => all.findIndex((other) => sameTaint(t, other)) === i);
  const differsInTime = (t) => rows.some((other) => other !== t && taintText(other) === taintText(t));
  const cell = (list, t) => {
    const there = list.taints.some((other) => sameTaint(t, other));
    return html("td", null, html(`span.dot.${there ? "on" : "off"}`, { role: "img", "aria-label": there ? "present" : "absent" }));
  };
  const row = (t) => html(`tr.${taintId(t) === taintId(taint) ? "at-issue" : ""}`, null,
    html("th", { scope: "row" }, code(t.key), html("small", null, t.value && `${t.value} · `, t.effect, differsInTime(t) && ` · timeAdded ${t.timeAdded ?? "none"}`)),
    lists.map((list) => cell(list, t)));
  return [
    html("table.matrix", null,
      html("thead", null, html("tr", null, html("td"), lists.map((list) => html("th", { scope: "col" }, list.name, html("small", null, list.note))))),
      html("tbody", null, rows.map(row))),
    html("p.muted", null, "Written by ", code(race.mechanism), ", guard: ", code(race.guard)),
  ];
}

function partyCard(role, party) {
  return party && card([role, " ", html("span.name", null, party.writer)], facts([
    ["Webhook", party.webhook],
    [party.webhook ? "Its caller" : "User", party.user],
    ["Impersonator", party.impersonator],
    ["Pod", party.pod],
    ["User agent", party.userAgent],
    ["Audit ID", party.auditID],
  ]));
}

function witnessButton(source, id) {
  const outcome = html("span.muted", { role: "status" });
  async function click() {
    try {
      const href = URL.createObjectURL(await source.witness(id));
      html("a", { href, download: `witness-${id}.jsonl` }).click();
      setTimeout(() => URL.revokeObjectURL(href), REQUEST_TIMEOUT);
      fill(outcome);
    } catch (error) {
      fill(outcome, error.message);
    }
  }
  return paragraph(html("button", { type: "button", id: "witness", click }, "Download the events that prove it"), " ", outcome);
}
