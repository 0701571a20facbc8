// Acknowledging a finding, which stops its alert, and undoing that.

/**
 * @param {ServerSource} source
 * @param {Finding} f
 * @returns {Content}
 */
function acknowledgeCard(source, f) {
  if (f.status !== "open" && !f.acknowledged) return null;
  const outcome = html("p.refused", { role: "alert" });
  const reason = html("input", { id: "ack-reason", required: true, pattern: ".*\\S.*", autocomplete: "off", placeholder: "Reason", "aria-label": "Reason" });
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    try {
      await (f.acknowledged ? source.unacknowledge(f.id) : source.acknowledge(f.id, reason.value.trim()));
      history.replaceState({ focus: "#ack", scrollY }, "");
      dispatchEvent(new HashChangeEvent("hashchange"));
    } catch (error) {
      const denied = error instanceof Refusal && (error.status === 401 || error.status === 403);
      fill(outcome, error instanceof Error && error.message, denied && [" ", html("a", { href: tokenLink() }, "Use another token")]);
    }
  }
  return card("Acknowledge",
    html("p.muted", null, f.acknowledged ? "This finding raises no alert while it is acknowledged." : "This stops the finding's alert. It does not change the node."),
    html("form", { submit }, !f.acknowledged && reason, html("button", { id: "ack" }, f.acknowledged ? "Undo" : "Acknowledge")),
    outcome);
}
