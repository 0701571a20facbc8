// A scale maps time to a position and back. The chart zooms and pans in positions.

// firstAfter returns the index of the first of the sorted values that exceeds the given one.
function firstAfter(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function interpolate(from, to, value) {
  const i = Math.max(1, Math.min(from.length - 1, firstAfter(from, value)));
  return to[i - 1] + ((value - from[i - 1]) / (from[i] - from[i - 1])) * (to[i] - to[i - 1]);
}

// eventScale gives each pause between events room by its logarithm, so that milliseconds and hours show together.
function eventScale(moments) {
  const times = [moments[0] - 1000, ...moments, moments.at(-1) + 1000];
  const positions = [0];
  for (let i = 1; i < times.length; i++) positions.push(positions[i - 1] + 1 + Math.log10(1 + times[i] - times[i - 1]) / 3);
  return {
    narrowest: 2,
    position: (t) => interpolate(times, positions, t),
    time: (position) => interpolate(positions, times, position),
    ticks: (from, to) => moments.filter((t) => t >= from && t <= to).map((t) => ({ t, label: clock(t, 3) })),
    showsPauses: true,
  };
}

const TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500,
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1e3),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 720, 8760].map((hours) => hours * 3600e3)];

function trueScale(moments) {
  function ticks(from, to, room) {
    const step = TICK_STEPS.find((s) => (to - from) / s <= room) ?? (to - from) / room;
    const label = (t) => (step >= 6 * 3600e3 ? `${day(t).slice(5)} ${clock(t).slice(0, 5)}` : clock(t, step < 1 ? 4 : step < 1000 ? 3 : 0));
    const list = [];
    for (let i = Math.ceil(from / step); i * step <= to; i++) list.push({ t: i * step, label: label(i * step) });
    return list;
  }
  return { narrowest: 1, position: (t) => t - moments[0], time: (position) => position + moments[0], ticks };
}
