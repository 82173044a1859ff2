// An answer, with its citations. The times in its text are links.

import { el, paged } from "./dom.js";
import { card } from "./moments.js";
import { show } from "./player.js";

const STATUSES = { not_found: "Looked, and found none", unsure: "Not sure", not_watched: "Not watching then" };
// Not a time of day: those follow a date or come before "pm", or lie beyond the question's time.
const TIME = /(?<![\d:]|\d{4}-\d\d-\d\d )(\d+(?::[0-5]\d){1,2}(?:\.\d+)?(?!:?\d| ?[ap]\.?m\b)|(?<=\bat )\d+(?:\.\d+)? s\b)/i;

function linked(id, text, { at, citations }) {
  return text.split(TIME).map((piece, index) => {
    const time = piece.split(":").reduce((sum, field) => sum * 60 + parseFloat(field), 0);
    if (index % 2 === 0 || time > at + 1) return piece;
    // The text rounds down, which may be just before what it means.
    const exact = citations.map((one) => one.time ?? one.start).find((one) => Math.floor(one) === time) ?? time;
    const onclick = (click) => {
      click.preventDefault();
      show(id, exact);
    };
    return el("a", { href: `#${id}/${exact}`, onclick }, piece);
  });
}

export function answerView(id, answer) {
  return [
    STATUSES[answer.status] && el("span.status", {}, STATUSES[answer.status]),
    el("p.answer", {}, linked(id, answer.text, answer)),
    answer.citations.length && paged("div.moments", answer.citations, (one) => card(id, one), { size: 6 }),
    ...answer.notes.map((note) => el("p.quiet", {}, note)),
  ].filter(Boolean);
}
