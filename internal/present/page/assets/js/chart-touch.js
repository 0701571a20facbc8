// Turns pointers on the chart into dragging and pinching.

/**
 * @typedef {object} Gestures
 * @property {(event: PointerEvent) => void} press
 * @property {(event: PointerEvent) => void} hover
 * @property {(pixels: number) => void} drag
 * @property {(factor: number, clientX: number) => void} pinch
 */

/**
 * @param {HTMLElement} surface
 * @param {Gestures} on
 */
function followPointers(surface, on) {
  /** @type {Map<number, PointerEvent>} */
  const down = new Map();
  surface.addEventListener("pointerdown", (event) => {
    // Capturing the pointer would take the click from a link.
    if (event.button !== 0 || (event.target instanceof Element && event.target.closest("a"))) return;
    down.set(event.pointerId, event);
    surface.setPointerCapture(event.pointerId);
    on.press(event);
  });
  surface.addEventListener("pointerup", (event) => down.delete(event.pointerId));
  surface.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  surface.addEventListener("pointermove", (event) => {
    const last = down.get(event.pointerId);
    if (!last) return on.hover(event);
    down.set(event.pointerId, event);
    const other = [...down.values()].find((pointer) => pointer !== event);
    if (!other) return on.drag(last.clientX - event.clientX);
    const spread = (/** @type {PointerEvent} */ from) => Math.max(1, Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY));
    on.pinch(spread(event) / spread(last), other.clientX);
  });
}
