// How an answer came about: the question, what was looked at, and what each step concluded.

import { $, clock, count, el, paged } from "./dom.js";
import { line, thumbnail } from "./moments.js";

const STEPS = {
  observe: "Caught up with the video", plan: "Planned what to look for", retrieve: "Searched memory",
  refine: "Narrowed it down", verify: "Checked the evidence", replay: "Looked again",
  investigate: "Took a close look", tools: "Used a tool", wait: "Waited for it", answer: "Answered",
};
const TOOLS = {
  search_memory: "Searched memory", replay: "Looked again", zoom: "Zoomed in", read_text: "Read the writing",
  detect: "Looked for objects", track: "Followed what moved", transcript: "Read what was said",
  list_occurrences: "Listed each time it happened", repetitions: "Counted the repetitions", scan: "Went through the stretch",
};
const NEEDS = {
  future: "It has yet to happen.", conflict: "Two notes disagree.", pixels: "The pictures need a look.",
  citation: "The answer needs a moment to point to.",
  range: "Some evidence lies outside the time asked about.", coverage: "Not all of the time has been examined.",
  nothing: "Nothing is missing.",
};
const isFrame = (piece) => piece.kind === "frame";

export const stepName = ({ node, tool }) => TOOLS[tool] ?? STEPS[node] ?? node;

export function clear() {
  $("evidence").replaceChildren(el("p.empty", {}, "Ask a question, and what was looked at appears here."));
}

export function show(id, question, answer) {
  const { start, end } = answer.contract ?? {};
  const rows = { Question: question, "Time covered": `${clock(start ?? 0)}–${clock(end ?? answer.at)}`, Answer: answer.text };
  const row = ([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value));
  const steps = answer.trace.filter((step) => step.shown.length || conclusion(step));
  $("evidence").replaceChildren(el("dl.contract", {}, Object.entries(rows).map(row)), ...steps.map((step) => stepView(id, step)));
}

/** A step's result is written for a trace. This is what of it a person can use. */
function conclusion({ node, tool, result }) {
  if (node === "plan" || (node === "refine" && !tool?.endsWith("observe"))) return "";
  if (node === "verify") return result.replace("needs: ", "").split(", ").map((need) => need !== "finding" && NEEDS[need]).filter(Boolean).join(" ");
  if (node === "retrieve") return result.replace(/^(\d+) pieces/, (_, found) => `Found ${count(Number(found), "lead")}`);
  if (/^\d+%(, \d+%)*$/.test(result)) return `How sure the model is that each frame shows it: ${result}.`;
  const called = result.split(", ").map((name) => TOOLS[name]);
  return called.every(Boolean) ? "Decided to look further." : result;
}

function stepView(id, step) {
  const [frames, notes] = [step.shown.filter(isFrame), step.shown.filter((piece) => !isFrame(piece))];
  const views = frames.flatMap((piece) => (piece.zoom ? [[piece, false], [piece, true]] : [[piece, false]]));
  const { looking_for, tracks_of, name, start, end } = step.arguments;
  const sought = looking_for ?? tracks_of ?? name;
  const range = typeof start === "number" && typeof end === "number" && `${clock(start)}–${clock(end)}`;
  const about = [sought && `for “${sought}”`, range, frames.length && count(frames.length, "frame")].filter(Boolean).join(" · ");
  return el(
    "section.step",
    {},
    el("h3", {}, stepName(step), el("span.quiet", {}, about)),
    views.length && paged("div.moments", views, ([piece, cropped]) => thumbnail(id, piece, { cropped }), { size: 16 }),
    notes.length && paged("div.quiet", notes, (note) => line(id, note), { size: 5 }),
    conclusion(step) && el("p", {}, conclusion(step)),
  );
}
