// Builds elements. Strings only ever become text nodes or attribute values.

const HIDDEN_CHARACTERS = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

// visible spells out the characters with which a name could hide or reorder the text around it.
function visible(text) {
  return String(text).replace(HIDDEN_CHARACTERS, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

function isPresent(value) {
  return value !== undefined && value !== null && value !== false && value !== "";
}

// fill replaces an element's children. Arrays are flattened and absent values dropped.
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(isPresent)) {
    if (child instanceof Node) element.append(child);
    else element.append(...(element instanceof HTMLElement && !element.matches("pre, option") ? breakable(visible(child)) : [visible(child)]));
  }
  return element;
}

// breakable lets a long name wrap after its punctuation, so that a narrow window need not cut a word in two.
function breakable(text) {
  if (!/\S{24}/.test(text)) return [text];
  const wrap = (name) => name.split(/(?<=[/:=_.@])(?=[a-zA-Z]{4})/).flatMap((part, i) => (i ? [document.createElement("wbr"), part] : [part]));
  return text.split(/(\S{24,})/).flatMap((part, i) => (i % 2 ? wrap(part) : [part]));
}

function build(create, selector, attributes, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

// html("a.big", {href, click() {}}, "text") makes an element; a function attribute is a listener.
function html(selector, attributes, ...children) {
  return build((tag) => document.createElement(tag), selector, attributes, children);
}

function svg(selector, attributes, ...children) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, attributes, children);
}

function byId(id) {
  return document.getElementById(id);
}

// keepingPlace redraws, and then gives the focus and the open sections back.
function keepingPlace(redraw) {
  const focused = document.activeElement;
  const href = focused.getAttribute("href");
  const opened = [...document.querySelectorAll("details[id]")].map((d) => [d.id, d.open]);
  redraw();
  for (const [id, open] of opened) byId(id)?.toggleAttribute("open", open);
  if (focused.isConnected) return;
  const again = focused.id ? byId(focused.id) : href && byId("view").querySelector(`a[href="${CSS.escape(href)}"]`);
  again?.focus({ preventScroll: true });
}

// Storage throws where a browser blocks it. The page then forgets on reload.
function recall(storage, key) {
  try {
    return window[storage].getItem("taint-observer:" + key);
  } catch {
    return null;
  }
}

function remember(storage, key, value) {
  try {
    if (value) window[storage].setItem("taint-observer:" + key, value);
    else window[storage].removeItem("taint-observer:" + key);
  } catch {}
}
