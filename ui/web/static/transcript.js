// What was said, with the line at the playhead marked and kept in view.

import { json } from "./api.js";
import { $, el } from "./dom.js";
import { line } from "./moments.js";
import * as player from "./player.js";

const AROUND = 150; // Lines on the page either side of the playhead, however long the talk.
const panel = $("transcript");
let [id, lines, first, marked, wanted] = [null, [], null, null, null];

export function update(listing) {
  const version = `${listing.id} ${listing.revision} ${listing.state === "glancing" && listing.progress}`;
  if (panel.hidden || wanted === version) return;
  if (id !== listing.id) {
    [id, lines] = [listing.id, []];
    panel.replaceChildren(el("p.empty.busy", {}, "Loading the transcript"));
  }
  wanted = version;
  json(`/${id}/transcript`).then(
    (found) => {
      if (wanted !== version || (lines.length && found.length === lines.length)) return;
      [lines, first] = [found, null];
      if (!lines.length) panel.replaceChildren(el("p.empty", {}, "No speech has been heard."));
      follow();
    },
    (error) => wanted === version && panel.replaceChildren(el("p.error", {}, error.message)),
  );
}

function follow() {
  if (panel.hidden || !lines.length) return;
  const now = Math.max(lines.findLastIndex(({ start }) => start <= player.time() + 0.01), 0);
  const from = Math.max(Math.floor(now / AROUND) - 1, 0) * AROUND;
  if (from !== first) {
    const view = ({ start, text, speaker }) => line(id, { start, text: speaker ? `${speaker}: ${text}` : text });
    panel.replaceChildren(...lines.slice((first = from), from + 3 * AROUND).map(view));
  }
  const row = panel.children[now - first];
  if (row === marked) return;
  if (marked) marked.ariaCurrent = null;
  (marked = row).ariaCurrent = true;
  if (!panel.matches(":hover")) panel.scrollTop = row.offsetTop - panel.clientHeight / 3;
}

player.events.addEventListener("time", follow);
