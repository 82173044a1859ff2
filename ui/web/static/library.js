// The list of sources.

import { $, clock, count, el, say } from "./dom.js";
import { unseen } from "./notices.js";

const STATES = {
  waiting: "Waiting its turn", glancing: "Taking a first look", observing: "Observing",
  live: "Live", ready: "Watched", paused: "Paused", failed: "Failed",
};
const rows = new Map();

export function describe({ state, progress, duration, problems }) {
  const share = progress === null ? "" : ` ${Math.floor(progress * 100)}%`;
  return `${clock(duration)} · ${STATES[state]}${share}${problems.length ? " · Needs attention" : ""}`;
}

/** What tells it from another of the same name. */
function origin({ id, location, uploaded }) {
  return `${uploaded ? "Uploaded" : location.split(/[\\/]/).slice(-3, -1).join("/")} · ${id.slice(0, 4)}`;
}

/** Rows are changed in place, so that a poll never takes the focus away. */
export function show(listings, selected) {
  const list = $("sources");
  $("all").hidden = !listings.length;
  $("all").ariaCurrent = !selected;
  for (const [id, row] of rows) {
    if (listings.some((listing) => listing.id === id)) continue;
    row.remove();
    rows.delete(id);
  }
  listings.forEach((listing, index) => {
    if (!rows.has(listing.id)) rows.set(listing.id, newRow(listing.id));
    const row = rows.get(listing.id);
    const [badge, name, place, state, progress] = row.firstChild.children;
    row.firstChild.ariaCurrent = listing.id === selected;
    name.textContent = listing.name;
    row.title = listing.location;
    say(badge, unseen(listing) ? count(unseen(listing), "alert") : "");
    say(place, listings.some((other) => other !== listing && other.name === listing.name) ? origin(listing) : "");
    state.textContent = describe(listing);
    state.className = `quiet ${listing.problems.length ? "failed" : listing.state}`;
    Object.assign(progress, { hidden: listing.progress === null, value: listing.progress ?? 0 });
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
}

export function setDrawer(open) {
  $("drawer").ariaExpanded = open;
}

function newRow(id) {
  const link = { href: `#${id}`, onclick: () => setDrawer(false) };
  return el("li", {}, el("a", link, el("span.badge"), el("b"), el("span.quiet.place"), el("span"), el("progress", { ariaHidden: true })));
}

$("drawer").onclick = () => setDrawer($("drawer").ariaExpanded !== "true");
$("all").onclick = () => setDrawer(false);
