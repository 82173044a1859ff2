// How an answer came about: its evidence contract, and what the model was shown at each step.

import { $, clock, count, el, paged } from "./dom.js";
import { line, thumbnail } from "./moments.js";

const STEPS = {
  observe: "Caught up with the video", plan: "Planned what to look for", retrieve: "Searched memory",
  refine: "Narrowed it down", verify: "Checked the evidence", replay: "Looked again",
  investigate: "Investigated", tools: "Called a tool", wait: "Waited for it", answer: "Answered",
};
const words = (name) => String(name).replaceAll("_", " ");
const isFrame = (piece) => piece.kind === "frame";

export function stepName({ node, tool }) {
  return (STEPS[node] ?? node) + (tool && tool !== node ? `: ${words(tool)}` : "");
}

export function clear() {
  $("evidence").replaceChildren(el("p.empty", {}, "Ask a question, and what the model looked at appears here."));
}

export function show(id, answer) {
  const steps = answer.trace.filter((step) => step.shown.length || step.tool);
  $("evidence").replaceChildren(
    ...(answer.contract ? [contract(answer.contract, answer.at)] : []),
    ...steps.map((step) => stepView(id, step)),
  );
}

function contract(terms, at) {
  const rows = {
    "Looking for": terms.parts.map((part) => part.target).join("; ") || terms.target,
    Setting: terms.setting,
    Subject: terms.subject,
    Evidence: words(terms.kind),
    Scope: terms.scope,
    Strategy: words(terms.strategy),
    Range: `${clock(terms.start ?? 0)}–${clock(terms.end ?? at)}`,
    Anchor: terms.anchor && `${words(terms.relation)} ${terms.anchor}`,
    Occurrence: terms.ordinal === -1 ? "last" : terms.ordinal && `no. ${terms.ordinal}`,
    "In order": terms.events.join("; "),
    "Point of view": terms.point_of_view,
    Answerable: terms.answerability !== "unknown" && words(terms.answerability),
  };
  const row = ([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return el("dl.contract", { ariaLabel: "Evidence contract" }, Object.entries(rows).map(row));
}

function stepView(id, step) {
  const [frames, notes] = [step.shown.filter(isFrame), step.shown.filter((piece) => !isFrame(piece))];
  const views = frames.flatMap((piece) => (piece.zoom ? [[piece, false], [piece, true]] : [[piece, false]]));
  const view = ([piece, cropped]) => thumbnail(id, piece, { cropped, seekTo: piece.time ?? piece.start });
  const asked = Object.entries(step.arguments).map(([name, value]) => `${words(name)} ${JSON.stringify(value)}`);
  const about = [frames.length && count(frames.length, "frame"), ...asked].filter(Boolean).join(" · ");
  return el(
    "section.step",
    {},
    el("h3", {}, stepName(step), el("span.quiet", {}, about)),
    views.length && paged("div.moments", views, view, { size: 16 }),
    notes.length && paged("div.quiet", notes, line, { size: 5 }),
    step.result && el("p.caption", { title: step.result }, step.result),
  );
}
