// One conversation for each source, which goes on while another source is on screen.

import { lines } from "./api.js";
import { $, clock, count, el, onSubmit, paged } from "./dom.js";
import * as evidence from "./evidence.js";
import { thumbnail } from "./moments.js";
import * as panels from "./panels.js";
import * as player from "./player.js";
import * as timeline from "./timeline.js";

const STATUSES = { not_found: "Looked, and found none", unsure: "Not sure", not_watched: "Not watching then" };
const SUGGESTIONS = ["What happens in this video?", "What is happening now?"];

const conversations = new Map();
let current = null;

export function open({ id }) {
  if (!conversations.has(id)) {
    conversations.set(id, { id, thread: crypto.randomUUID(), turns: [], asking: null, answer: null });
  }
  current = conversations.get(id);
  $("turns").replaceChildren(...(current.turns.length ? current.turns : [suggestions()]));
  if (current.answer) explain(current.answer);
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

function explain(answer) {
  evidence.show(current.id, answer);
  timeline.set({ cited: answer.citations });
}

async function ask(question) {
  const conversation = current;
  const at = $("as-of").checked ? player.time() : null;
  const working = el("li.busy", {}, "Catching up with the video");
  const steps = el("ol.steps", {}, working);
  const asked = el("p.asked", {}, question, at !== null && el("span.quiet", {}, `as of ${clock(at)}`));
  const turn = el("article.turn", {}, asked, steps);
  if (!conversation.turns.length) $("turns").replaceChildren();
  conversation.turns.push(turn);
  $("turns").append(turn);
  $("question").focus({ preventScroll: true });
  turn.scrollIntoView({ block: "nearest" });
  const { signal } = (conversation.asking = new AbortController());
  showButton();

  let ending = [el("p.error", { role: "alert" }, "The connection closed before the answer came.")];
  try {
    const body = { question, at, thread: conversation.thread, quick: true };
    for await (const { step, answer, error } of lines(`/${conversation.id}/ask/stream`, { method: "POST", body, signal })) {
      if (error) throw new Error(error);
      if (step) {
        const name = evidence.stepName(step);
        if (working.previousSibling?.textContent !== name) working.before(el("li", {}, name));
        working.textContent = "Working";
        $("turns").scrollTop = $("turns").scrollHeight;
      } else {
        conversation.answer = answer;
        ending = answerView(conversation.id, answer);
        if (conversation === current) explain(answer);
      }
    }
  } catch (error) {
    const again = el("button.plain", { onclick: () => current.asking || ask(question) }, "Ask again");
    ending = [signal.aborted ? el("p.quiet", {}, "Stopped.") : el("p.error", { role: "alert" }, error.message), again];
  }
  steps.replaceWith(...ending.filter(Boolean));
  conversation.asking = null;
  showButton();
  turn.scrollIntoView({ block: "nearest" });
}

function answerView(id, answer) {
  const { images, seconds } = answer.usage;
  function showEvidence() {
    explain(answer);
    panels.select("evidence");
    $("tab-evidence").focus({ preventScroll: true });
    $("tab-evidence").parentElement.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
  return [
    STATUSES[answer.status] && el("span.status", {}, STATUSES[answer.status]),
    el("p.answer", {}, answer.text),
    answer.citations.length && paged("div.moments", answer.citations, (one) => thumbnail(id, one), { size: 6 }),
    ...answer.notes.map((note) => el("p.quiet", {}, note)),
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
  current.asking.abort();
};
$("question").onkeydown = (key) => {
  if (key.key !== "Enter" || key.shiftKey || key.isComposing) return;
  key.preventDefault();
  $("ask").requestSubmit();
};
$("afresh").onclick = () => {
  drop(current.id);
  open(current);
};
