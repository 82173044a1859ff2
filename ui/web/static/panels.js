// The tabs under the player, and the chapters and search among them.

import { json } from "./api.js";
import { $, count, el, onSubmit, paged, span } from "./dom.js";
import { line, thumbnail } from "./moments.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
let id = null;
let searching = null;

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
  searching?.abort();
  $("search-form").reset();
  $("matches").replaceChildren(el("p.empty", {}, "Search looks at the pictures, the text on screen and the speech."));
  $("chapters").replaceChildren(el("p.empty.busy", {}, "Loading the chapters"));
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
  const told = (event) => (event.picture ? el("div.thing", {}, thumbnail(id, event.picture), line(event)) : line(event));
  details.addEventListener("toggle", () => details.append(paged("div", events, told)), { once: true });
  const picture = thumbnail(id, { start, end: start, time: start + Math.min((end - start) / 2, 3) });
  return el("li.chapter-row", { key: JSON.stringify(chapter) }, picture, details);
}

onSubmit($("search-form"), async () => {
  searching?.abort();
  const { signal } = (searching = new AbortController());
  const show = (node) => signal.aborted || $("matches").replaceChildren(node);
  show(el("p.empty.busy", {}, "Searching"));
  try {
    const matches = await json(`/${id}/search`, { query: { text: $("search-text").value, limit: 12 }, signal });
    const found = el("div.moments", {}, matches.map((match) => thumbnail(id, match)));
    show(matches.length ? found : el("p.empty", {}, "Nothing matches that."));
  } catch (error) {
    show(el("p.error", {}, error.message));
  }
});

tabs.forEach((tab, index) => {
  tab.onclick = () => select(tab.getAttribute("aria-controls"));
  tab.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    next.focus();
    next.click();
  };
});
