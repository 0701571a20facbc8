// A deadlock's chain, laid out clockwise in two columns.

function deadlockCard({ chain, cycle, alsoBlocked, alsoBlockedCount }) {
  // A ring of two columns closes only with an even number of links. Otherwise the first link is shown again.
  const closes = cycle && chain.length % 2 === 0;
  const links = cycle && !closes ? [...chain, { name: chain[0].name }] : chain;
  const rows = Math.ceil(links.length / 2);
  const cellOf = (i) => {
    if (i === 0) return { row: 1, column: 1 };
    return i <= rows ? { row: 2 * i - 1, column: 3 } : { row: 2 * (2 * rows - i) + 1, column: 1 };
  };
  const place = (element, { row, column }) => {
    element.style.gridArea = `${row} / ${column}`;
    return element;
  };
  const parts = links.map(({ name, text }, i) => {
    const isTaint = /:(NoSchedule|NoExecute|PreferNoSchedule)$/.test(name);
    const from = cellOf(i);
    const box = place(html(`div.link.${isTaint ? "taint" : "program"}`, null, html("small", null, isTaint ? "taint" : "program"), code(name)), from);
    if (i === links.length - 1 && !closes) return fill(box, [...box.children], html("small", null, text));
    const to = cellOf((i + 1) % links.length);
    const direction = from.row === to.row ? (from.column < to.column ? "right" : "left") : from.row < to.row ? "down" : "up";
    return [box, place(html(`div.arrow.${direction}`, null, html("span", null, text)), { row: (from.row + to.row) / 2, column: (from.column + to.column) / 2 })];
  });
  return card(cycle ? "The cycle" : "The chain",
    html(`div.ring.${links.length === 2 && closes ? "pair" : ""}`, null, parts),
    alsoBlocked && html("p.muted", null, "Also kept off the node: ", someOf(alsoBlocked, alsoBlockedCount)));
}
