// A moment of the video as a button that seeks the player: a thumbnail, or a line of text.

import { download, url } from "./api.js";
import { attempt, clock, el, span } from "./dom.js";
import { show } from "./player.js";

const KINDS = {
  screen_text: "On screen", speech: "Said", observation: "Observed", episode: "Event",
  pin: "Summary", entity: "Seen", correction: "Corrected", track: "Track",
};

function outline([left, top, right, bottom], name = "span.box") {
  const box = el(name);
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  return box;
}

/** `cropped` shows what a zoom took; otherwise the zoom is outlined on the whole frame. */
export function thumbnail(id, piece, { cropped = false, named = false, play = false } = {}) {
  const usual = piece.kind === "speech" ? piece.start : (piece.start + piece.end) / 2;
  const query = { time: piece.time ?? usual, size: 400 };
  if (cropped) [query.left, query.top, query.right, query.bottom] = piece.zoom;
  const outlines = cropped ? [] : (piece.boxes ?? []).map((box) => outline(box));
  if (piece.zoom && !cropped) outlines.push(outline(piece.zoom, "span.box.zoom"));

  const image = el("img", { alt: "", loading: "lazy", src: url(`/${id}/frame`, query) });
  const holder = el("span", {}, image, outlines);
  image.onerror = () => holder.replaceChildren(el("span.quiet", {}, "No picture"));
  image.onload = () => {
    const shape = image.naturalWidth / image.naturalHeight; // Small pictures fill the frame too.
    image.style.width = `min(100cqw, ${shape * 100}cqh)`;
  };
  const what = cropped ? "Zoomed in" : piece.expired ? "Footage gone" : KINDS[piece.kind];
  const kind = [named && piece.name, what, piece.camera && `Camera ${piece.camera}`].filter(Boolean).join(" · ");
  return el(
    "button.moment",
    { onclick: () => show(id, query.time, { play }), title: piece.text ?? "" },
    el("span.picture", {}, holder, el("time", {}, span(piece))),
    (kind || piece.text) && el("span.caption", {}, kind && el("b", {}, `${kind} `), piece.text),
  );
}

/** A thumbnail with a button for its clip, which has `margin` seconds of context on each side. */
export function card(id, piece, { margin = 2, ...options } = {}) {
  const query = { start: Math.max(piece.start - margin, 0), end: piece.end + margin };
  const problem = el("p.error", { role: "alert", hidden: true });
  const save = () => download(`clip_${clock(query.start).replaceAll(":", "-")}.mp4`, `/${id}/clip`, { query });
  const button = { onclick: ({ target }) => attempt(target, problem, save), ariaLabel: `Download the clip at ${span(piece)}` };
  return el("div.card", {}, thumbnail(id, piece, options), !piece.expired && el("button.download", button, "↓ Clip"), problem);
}

export function line(id, { start, text, kind }) {
  const label = KINDS[kind] ? `${KINDS[kind]}: ${text}` : text;
  return el(`button.line.${kind}`, { onclick: () => show(id, start) }, el("time", {}, clock(start)), el("span", {}, label));
}
