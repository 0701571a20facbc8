// Asking for a token, changing it and forgetting it.

/**
 * tokenView is the form. It is also the view #/token.
 * @param {{source: ServerSource, refusal?: Error}} data
 */
function tokenView({ source, refusal }) {
  const input = html("input", { type: "password", id: "token", required: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*", "aria-label": "Token" });
  /** @param {string} token */
  function use(token) {
    source.useToken(token);
    const back = param("back");
    if (currentRoute().name === "token") history.replaceState(null, "", back.startsWith("#/") ? back : link([]));
    dispatchEvent(new HashChangeEvent("hashchange"));
  }
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    use(input.value.trim());
  }
  const title = refusal ? "This server asks for a token" : "Change the token";
  const element = notice(title,
    paragraph("Enter one that has the right ", code("read"), ". To acknowledge findings, it also needs ", code("ack"), ". It is kept in this tab until you close the tab."),
    html("form", { submit }, html("input", { hidden: true, autocomplete: "username", value: "taint-observer" }), input, html("button", null, "Open")),
    source.token && refusal && html("p.refused", { role: "alert" }, `Refused: ${refusal.message}`),
    source.token && paragraph(html("button", { type: "button", id: "forget-token", click: () => use("") }, "Forget the token")));
  return { title, element };
}

function tokenLink() {
  return link(["token"], { back: currentRoute().name === "token" ? param("back") : location.hash });
}
