// Shell commands that the page offers to copy.

/** @param {string} word */
function shellWord(word) {
  return /^[\w./:=@-]+$/.test(word) ? word : `'${visible(word).replace(/\s/g, " ").replaceAll("'", "'\\''")}'`;
}

function serverAddress() {
  return new URL(".", location.href).href.replace(/\/$/, "");
}

/**
 * A log that came through a pipe has no path, so a word stands in for it.
 * @param {Inputs} inputs
 */
function inputWords({ paths, cluster, config, snapshots, since }) {
  const path = (/** @type {string} */ name) => (name === "-" ? "AUDIT-LOG" : name.replace(/^-/, "./-"));
  return [...(paths?.length ? paths : ["-"]).map(path), ...flagWords("cluster", cluster), ...flagWords("config", config), ...flagWords("since", since),
    ...(snapshots ?? []).flatMap((file) => flagWords("snapshot", file))];
}

/**
 * @param {string} name
 * @param {string} value
 */
function flagWords(name, value) {
  return value ? ["--" + name, value] : [];
}

/**
 * observerCommand reads what the page read, so that it finds the same ids.
 * @param {Source} source
 * @param {string} words
 * @param {string} [cluster] Narrows a server's answer.
 */
function observerCommand(source, words, cluster) {
  if (source instanceof FileSource) return ["observer", words, ...inputWords(source.inputs).map(shellWord)].join(" ");
  return `observer ${words} --server ${shellWord(serverAddress())}${cluster ? " --cluster " + shellWord(cluster) : ""}`;
}

/**
 * A witness does not name its cluster, on which a finding's id depends.
 * @param {Source} source
 * @param {Finding} f
 */
function witnessCommands(source, f) {
  const file = `witness-${f.id}.jsonl`;
  const config = source instanceof FileSource ? source.inputs.config : "";
  return {
    explain: observerCommand(source, `explain ${f.id} --witness ${file}`),
    replay: ["observer", "replay", file, ...flagWords("cluster", f.cluster), ...flagWords("config", config)].map(shellWord).join(" "),
  };
}
