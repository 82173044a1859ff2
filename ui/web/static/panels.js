// The tabs under the player, and the chapters and search among them.

import { request } from "./api.js";
import { $, count, el, paged, reset, span } from "./dom.js";
import { card, line, thumbnail } from "./moments.js";
import * as search from "./search.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
let id = null;

export function select(name) {
  for (const tab of tabs) {
    const panel = $(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== name;
    tab.ariaSelected = !panel.hidden;
    tab.tabIndex = panel.hidden ? -1 : 0;
  }
}

export function open(listing) {
  id = listing.id;
  $("search-form").reset();
  reset($("matches"), el("p.empty", {}, "Search looks at the pictures, the text on screen and the speech."));
  $("chapters").replaceChildren(el("p.empty.busy", {}, "Loading the chapters"));
  $("things").replaceChildren();
  select("chapters");
}

export function showChapters(chapters, listing) {
  const panel = $("chapters");
  if (!chapters.length) {
    const busy = ["waiting", "glancing", "live"].includes(listing.state);
    const text = busy ? "Chapters appear after the first look." : "Nothing has been watched yet.";
    return panel.replaceChildren(el(busy ? "p.empty.busy" : "p.empty", {}, text));
  }
  // Rows that did not change are kept, and with them what is unfolded and where the focus is.
  const old = new Map([...panel.querySelectorAll(".chapter-row")].map((row) => [row.key, row]));
  const focused = panel.contains(document.activeElement) ? document.activeElement : null;
  const row = (chapter) => old.get(JSON.stringify(chapter)) ?? chapterRow(chapter);
  panel.replaceChildren(paged("ol", chapters, row, { first: old.size }));
  focused?.focus({ preventScroll: true });
}

function chapterRow(chapter) {
  const { start, end, title, events } = chapter;
  const about = el("span.quiet", {}, `${span(chapter)} · ${count(events.length, "event")}`);
  const details = el("details", {}, el("summary", {}, title, about));
  const told = (event) => (event.picture ? el("div.thing", {}, thumbnail(id, event.picture), line(id, event)) : line(id, event));
  details.addEventListener("toggle", () => details.append(paged("div", events, told)), { once: true });
  const picture = thumbnail(id, { start, end: start, time: start + Math.min((end - start) / 2, 3) });
  return el("li.chapter-row", { key: JSON.stringify(chapter) }, picture, details);
}

export function showTracks(tracks) {
  const rows = tracks.filter(({ portrait }) => portrait);
  const shown = $("things").querySelectorAll(".card").length;
  const none = el("p.empty", {}, "Nothing has been followed. That needs a steady camera.");
  $("things").replaceChildren(rows.length ? paged("div.moments", rows, trackCard, { first: shown, size: 16 }) : none);
}

function trackCard({ id: number, label, start, end, portrait: { time, box } }) {
  function findAlike() {
    const picture = request(`/${id}/tracks/${number}/portrait`).then((reply) => reply.blob());
    search.searchLike(picture, $("all-results"));
    location.assign("#all");
  }
  const view = card(id, { start, end, time, boxes: [box], text: `${label} #${number}` });
  view.append(el("button.plain", { onclick: findAlike }, "Find lookalikes"));
  return view;
}

search.connect($("search-form"), $("matches"), () => id);

tabs.forEach((tab, index) => {
  tab.onclick = () => {
    select(tab.getAttribute("aria-controls"));
    dispatchEvent(new Event("tab"));
  };
  tab.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    next.focus();
    next.click();
  };
});
