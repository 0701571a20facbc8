// What a search finds beside findings: nodes, pods, taints and writers, and the answer of "observer why".

const MATCHES_SHOWN = 8;
// A live server is asked once the reader stops typing for this many milliseconds.
const TYPING_PAUSE = 200;

/**
 * searchResults returns an element that follows the search box.
 * @param {Source} source
 */
function searchResults(source) {
  const element = html("div", { id: "found" });
  /** @type {string | null} */
  let searched = null;
  let pending = Promise.resolve();

  /**
   * @param {string} text
   * @param {HomeData} data
   */
  async function lookUp(text, data) {
    if (source.live && text) await new Promise((done) => setTimeout(done, TYPING_PAUSE));
    if (text !== searched) return;
    const found = text && await findAll(text, data).catch((/** @type {Error} */ error) => html("p.refused", null, `Nodes and pods could not be searched: ${error.message}`));
    if (text === searched) fill(element, found).setAttribute("aria-busy", "false");
  }

  return {
    element,
    settled: () => pending,
    /** @param {HomeData} data */
    search(data) {
      const text = param("q").trim();
      if (text === searched) return;
      searched = text;
      element.setAttribute("aria-busy", "true");
      pending = lookUp(text, data);
    },
  };
}

/**
 * @param {string} text
 * @param {HomeData} data
 * @returns {Promise<Content>}
 */
async function findAll(text, { source, findings, clusterWarnings }) {
  const cluster = param("cluster");
  /** @type {[{nodes: NodeName[]}, {cluster: string, pod: string}[], WriterStats[]]} */
  const [{ nodes }, pods, allWriters] = await Promise.all([source.nodes(text, cluster), source.pods(text, cluster), source.writers()]);
  const holds = (/** @type {string} */ name) => name.toLowerCase().includes(text.toLowerCase());
  const writers = allWriters.filter(inChosenCluster);
  const keys = [...new Set([...writers.flatMap((w) => w.keys ?? []), ...findings.filter(inChosenCluster).map((f) => f.taint.key)])].filter(holds);
  const where = (/** @type {{cluster: string}} */ item) => [clusterWarnings.size > 1 && html("span.muted", null, ` in ${item.cluster}`), blindMarks(clusterWarnings.get(item.cluster))];
  const changers = (/** @type {string} */ key) => [...new Set(writers.filter((w) => w.keys?.includes(key)).map((w) => w.writer))].join(", ");

  const node = theOneMeant(nodes, (n) => n.node === text);
  const pod = node?.node === text ? undefined : theOneMeant(pods, (p) => p.pod === text || p.pod.endsWith("/" + text));
  /** @type {Answer | null | undefined} */
  const answer = await (pod ? source.whyPod(pod.cluster, pod.pod) : node && source.whyNode(node.cluster, node.node));
  return [
    answer && answerCard(pod ? ["Pod ", code(pod.pod)] : ["Node ", code(node?.node)], answer, pod ? [] : nodes.filter((n) => n === node)),
    html("div.matches", null,
      matchList("Nodes", nodes, (n) => [html("a.result", { href: nodeLink(n) }, code(n.node)), where(n)]),
      matchList("Pods", pods, (p) => [html("a.result", { href: link([], { q: p.pod, cluster: clusterWarnings.size > 1 && p.cluster }) }, code(p.pod)), where(p)]),
      matchList("Taints", keys, (key) => [html("a.result", { href: link(["writers"], { q: key }) }, code(key)), changers(key) && html("small", null, `changed by ${changers(key)}`)]),
      matchList("Writers", groupBy(writers.filter((w) => holds(`${w.writer} ${w.user} ${w.program}`)), (w) => w.writer),
        ([w]) => [html("a.result", { href: link(["writers"], { q: w.writer }) }, w.writer), html("small", null, w.user)])),
  ];
}

/**
 * theOneMeant returns the only exact match, or else the only match.
 * @template T
 * @param {T[]} matches
 * @param {(item: T) => boolean} isExact
 */
function theOneMeant(matches, isExact) {
  return [matches.filter(isExact), matches].find((list) => list.length === 1)?.[0];
}

/**
 * @template T
 * @param {string} title
 * @param {T[]} items
 * @param {(item: T) => Content} draw
 */
function matchList(title, items, draw) {
  return items.length > 0 && html("section.card", { "data-matches": title.toLowerCase() }, html("h2", null, title),
    html("ul.plain", null, items.slice(0, MATCHES_SHOWN).map((item) => html("li", null, draw(item)))),
    items.length > MATCHES_SHOWN && html("small", null, "There are more. Type more of the name."));
}

/**
 * @param {Content} subject
 * @param {Answer} answer
 * @param {NodeName[]} nodes Linked to, beside those of the causes.
 */
function answerCard(subject, { summary, causes, notes }, nodes) {
  const places = groupBy([...nodes, ...(causes ?? [])], nodeKey).slice(0, MATCHES_SHOWN);
  const details = (causes ?? []).filter((c) => !summary.includes(c.text)).slice(0, MATCHES_SHOWN);
  const toleration = causes?.[0]?.toleration;
  const named = [summary, ...(notes ?? [])].join(" ").match(/(?<=finding )[0-9a-f]{12}\b/gi) ?? [];
  const ids = [...new Set([...(causes ?? []).flatMap((c) => c.finding || []), ...named])].slice(0, MATCHES_SHOWN);
  return html("section.card.answer", null, html("h2", null, subject), paragraph(summary),
    html("ul.plain", null, details.map((c) => html("li", null, c.text))),
    toleration && copyable(toleration),
    (notes ?? []).map((note) => html("p.muted", null, note)),
    html("p.nodes", null,
      places.map(([n]) => n.node && html("a.result", { href: nodeLink(n) }, "Timeline of ", code(n.node))),
      ids.map((id) => html("a.result", { href: findingLink(id) }, "Finding ", code(id)))));
}
