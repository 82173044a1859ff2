// The list of sources.

import { $, clock, el } from "./dom.js";

const STATES = {
  waiting: "Waiting its turn", glancing: "Taking a first look", observing: "Observing",
  live: "Live", ready: "Watched", paused: "Paused", failed: "Failed",
};
const rows = new Map();

export function describe({ state, progress, duration }) {
  const share = progress === null ? "" : ` ${Math.floor(progress * 100)}%`;
  return `${clock(duration)} · ${STATES[state]}${share}`;
}

/** Rows are changed in place, so that a poll never takes the focus away. */
export function show(listings, selected) {
  const list = $("sources");
  for (const [id, row] of rows) {
    if (listings.some((listing) => listing.id === id)) continue;
    row.remove();
    rows.delete(id);
  }
  listings.forEach((listing, index) => {
    if (!rows.has(listing.id)) rows.set(listing.id, newRow(listing.id));
    const row = rows.get(listing.id);
    const [name, state, progress] = row.firstChild.children;
    row.firstChild.ariaCurrent = listing.id === selected;
    name.textContent = name.title = listing.name;
    state.textContent = describe(listing);
    state.className = `quiet ${listing.state}`;
    Object.assign(progress, { hidden: listing.progress === null, value: listing.progress ?? 0 });
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
}

export function setDrawer(open) {
  $("drawer").ariaExpanded = open;
}

function newRow(id) {
  const link = { href: `#${id}`, onclick: () => setDrawer(false) };
  return el("li", {}, el("a", link, el("b"), el("span"), el("progress", { ariaHidden: true })));
}

$("drawer").onclick = () => setDrawer($("drawer").ariaExpanded !== "true");
