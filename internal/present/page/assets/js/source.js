// The two places that data comes from. Both answer the same questions.

// Refusal is an answer other than data. Its status is HTTP's.
class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function unpack(id) {
  const text = atob(byId(id).content.textContent.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")).pipeThrough(new TextDecoderStream()).getReader();
  let json = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) json += part.value;
  return JSON.parse(json);
}

class FileSource {
  live = false;
  #contents = unpack("contents");

  async report() {
    return (await this.#contents).report;
  }

  async coverage() {
    return (await this.report()).coverage;
  }

  async writers() {
    return (await this.#contents).writers ?? [];
  }

  async nodes() {
    return (await this.#contents).nodes;
  }

  async finding(id) {
    const matches = (await this.report()).findings.filter((f) => f.id.startsWith(id));
    if (matches.length === 1) return matches[0];
    throw new Refusal(404, matches.length ? `Several findings begin with ${id}.` : `This report has no finding ${id}.`);
  }

  async timeline(cluster, node) {
    const isIt = (x) => x.cluster === cluster && x.node === node;
    const entry = (await this.nodes()).find(isIt);
    if (!entry) throw new Refusal(404, `The log has no node ${node} in the cluster ${cluster}.`);
    return { ...(await unpack(entry.block)).find(isIt), findings: (await this.report()).findings.filter(isIt) };
  }
}

const FINDINGS_PER_REQUEST = 5000;
const MOST_FINDINGS = 20000;
const REQUEST_TIMEOUT = 60e3;
// On the way back to a list, one this young is shown at once, until the next refresh.
const REPORT_LIFETIME = 60e3;

class ServerSource {
  live = true;
  // Servers under different prefixes of one host do not share a token.
  #tokenKey = "token:" + location.pathname;
  token = recall("sessionStorage", this.#tokenKey);
  #kept = null;

  useToken(token) {
    this.#kept = null;
    this.token = token;
    remember("sessionStorage", this.#tokenKey, token);
  }

  async #request(parts, query = {}) {
    const url = `api/v1/${parts.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`;
    const headers = this.token ? { Authorization: "Bearer " + this.token } : {};
    const response = await fetch(url, { headers, cache: "no-cache", signal: AbortSignal.timeout(REQUEST_TIMEOUT) });
    if (response.ok) return response;
    const body = await response.text();
    let message = body.trim().slice(0, 300);
    try {
      message = JSON.parse(body).error ?? message;
    } catch {}
    throw new Refusal(response.status, message || `The server answered ${response.status}.`);
  }

  async #get(parts, query) {
    return (await this.#request(parts, query)).json();
  }

  // report keeps next if the server has more than the page loads.
  async report(refreshing) {
    if (!refreshing && this.#kept?.until > Date.now()) return this.#kept.report;
    const report = await this.#get(["findings"], { limit: FINDINGS_PER_REQUEST });
    while (report.next && report.findings.length < MOST_FINDINGS) {
      const more = await this.#get(["findings"], { limit: FINDINGS_PER_REQUEST, next: report.next });
      report.findings = report.findings.concat(more.findings);
      report.next = more.next;
    }
    this.#kept = { report, until: Date.now() + REPORT_LIFETIME };
    return report;
  }

  coverage() {
    return this.#get(["coverage"]);
  }

  async writers() {
    return (await this.#get(["writers"])).writers ?? [];
  }

  // The API lists no nodes, so the page knows only those with findings.
  async nodes() {
    return [];
  }

  finding(id) {
    return this.#get(["findings", id]);
  }

  timeline(cluster, node) {
    return this.#get(["clusters", cluster, "nodes", node, "timeline"]);
  }

  async witness(id) {
    return (await this.#request(["findings", id, "witness"])).blob();
  }
}
