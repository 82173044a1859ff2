// One conversation for each source, which goes on while another source is on screen.

import { answerView } from "./answer.js";
import { json, lines } from "./api.js";
import { $, clock, count, el, onSubmit } from "./dom.js";
import * as evidence from "./evidence.js";
import * as panels from "./panels.js";
import * as player from "./player.js";
import * as timeline from "./timeline.js";

const NOW = /\b(now|currently|at the moment|this (frame|picture|moment))\b/i;
const NOT_NOW = /\b(until|till|up to|by|from) now\b/i;
const SUGGESTIONS = ["What happens in this video?", "What is happening now?"];

const conversations = new Map();
let current = null;

export function open({ id }, method = "GET") {
  if (!conversations.has(id)) {
    const conversation = { id, turns: [], asking: null, last: null };
    conversations.set(id, conversation);
    conversation.thread = restore(conversation, method);
  }
  current = conversations.get(id);
  showTurns();
}

/** Gives its thread. If the server is away, the next question says so. */
async function restore(conversation, method) {
  const kept = await json(`/${conversation.id}/conversation`, { method }).catch(() => null);
  const view = ({ question, at, answer }) => el("article.turn", {}, asked(question, at), ending(conversation.id, question, answer));
  conversation.turns.unshift(...(kept?.turns.map(view) ?? []));
  conversation.last = kept?.turns.at(-1);
  if (conversation === current) showTurns();
  return kept?.thread ?? crypto.randomUUID();
}

function showTurns() {
  $("turns").replaceChildren(...(current.turns.length ? current.turns : [suggestions()]));
  $("turns").scrollTop = $("turns").scrollHeight;
  if (current.last) explain(current.last.question, current.last.answer);
  else {
    evidence.clear();
    timeline.set({ cited: [] });
  }
  showButton();
}

export function drop(id) {
  conversations.get(id)?.asking?.abort();
  conversations.delete(id);
}

function suggestions() {
  const hint = el("p.empty", {}, "Each answer cites moments that you can play.");
  return el("div.suggestions", {}, hint, SUGGESTIONS.map((text) => el("button", { onclick: () => ask(text) }, text)));
}

function showButton() {
  $("send").textContent = current.asking ? "Stop" : "Ask";
  $("send").classList.toggle("primary", !current.asking);
  $("send").type = current.asking ? "button" : "submit";
}

function explain(question, answer) {
  evidence.show(current.id, question, answer);
  timeline.set({ cited: answer.citations });
}

function asked(question, at) {
  return el("p.asked", {}, question, at !== null && el("span.quiet", {}, `as of ${typeof at === "string" ? at : clock(at)}`));
}

/** "Now" is the picture on screen, which for a camera that is followed is its present. */
function timeOf(question) {
  const now = NOW.test(question) && !NOT_NOW.test(question) && !player.isLive();
  return now || $("as-of").checked ? player.time() : null;
}

async function ask(question, at = timeOf(question)) {
  const conversation = current;
  if (conversation.asking) return;
  const working = el("li.busy", {}, "Catching up with the video");
  const steps = el("ol.steps", {}, working);
  const turn = el("article.turn", {}, asked(question, at), steps);
  if (!conversation.turns.length) $("turns").replaceChildren();
  conversation.turns.push(turn);
  $("turns").append(turn);
  $("question").focus({ preventScroll: true });
  turn.scrollIntoView({ block: "nearest" });
  const { signal } = (conversation.asking = new AbortController());
  showButton();

  let result = [el("p.error", { role: "alert" }, "The connection closed before the answer came.")];
  try {
    const body = { question, at, thread: await conversation.thread, quick: true };
    for await (const { step, answer, error } of lines(`/${conversation.id}/ask/stream`, { method: "POST", body, signal })) {
      if (error) throw new Error(error);
      if (step) {
        const name = evidence.stepName(step);
        if (working.previousSibling?.textContent !== name) working.before(el("li", {}, name));
        working.textContent = "Working";
        $("turns").scrollTop = $("turns").scrollHeight;
      } else {
        conversation.last = { question, answer };
        result = ending(conversation.id, question, answer);
        if (conversation === current) explain(question, answer);
      }
    }
  } catch (error) {
    const retry = () => {
      if (current.asking) return;
      conversation.turns.splice(conversation.turns.indexOf(turn), 1);
      turn.remove();
      ask(question, at);
    };
    const again = el("button.plain", { onclick: retry }, "Ask again");
    result = [signal.aborted ? el("p.quiet", {}, "Stopped.") : el("p.error", { role: "alert" }, error.message), again];
  }
  steps.replaceWith(...result);
  conversation.asking = null;
  showButton();
  turn.scrollIntoView({ block: "nearest" });
}

function ending(id, question, answer) {
  const { images, seconds } = answer.usage;
  function showEvidence() {
    explain(question, answer);
    panels.select("evidence");
    $("tab-evidence").focus({ preventScroll: true });
    $("tab-evidence").parentElement.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
  return [
    ...answerView(id, answer),
    el("button.plain", { onclick: showEvidence }, `See the evidence · ${count(images, "frame")} · ${seconds.toFixed(1)} s`),
  ];
}

onSubmit($("ask"), () => {
  const question = $("question").value.trim();
  if (!question || current.asking) return;
  $("question").value = "";
  ask(question);
});
$("send").onclick = (click) => {
  if (!current.asking) return;
  click.preventDefault();
  if (click.detail < 2) current.asking.abort(); // The second half of a double click is no Stop.
};
$("question").onkeydown = (key) => {
  if (key.key !== "Enter" || key.shiftKey || key.isComposing) return;
  key.preventDefault();
  $("ask").requestSubmit();
};
$("afresh").onclick = () => {
  drop(current.id);
  open(current, "DELETE");
};
