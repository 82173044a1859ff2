// All sources at once: search them, ask them, and catch up on what they recorded.

import { answerView } from "./answer.js";
import { json, LIBRARY } from "./api.js";
import { $, count, el, onSubmit, paged, showResult, span } from "./dom.js";
import { card, line } from "./moments.js";
import * as search from "./search.js";

const results = $("all-results");
const notes = (found) => found.notes.map((note) => el("p.quiet", {}, note));
const heading = ({ source, name }, about) => el("h2", {}, el("a", { href: `#${source}` }, name), about && el("span.quiet", {}, about));
const local = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

function activity(one) {
  const alert = (fired) => card(one.source, { ...fired, text: `Alert: ${fired.condition}` });
  return el(
    "section.turn",
    {},
    heading(one, `${count(one.alerts.length, "alert")} since ${new Date(one.recorded).toLocaleString()}`),
    one.alerts.length && paged("div.moments", one.alerts, alert, { size: 8 }),
    one.events.length ? paged("div", one.events, (event) => line(one.source, event), { size: 10 }) : el("p.quiet", {}, "No events in what has been watched."),
    one.unchecked.slice(-3).map((missed) => el("p.error", {}, `Not checked at ${span(missed)}: ${missed.reason}`)),
  );
}

function catchUp() {
  showResult(results, "Catching up", async (signal) => {
    const digest = await json("/away", { base: LIBRARY, query: { since: new Date($("since").value).toISOString() }, signal });
    const none = !digest.sources.length && el("p.empty", {}, "Nothing that has been watched was recorded since then.");
    return [none, ...digest.sources.map(activity), ...notes(digest)];
  });
}

$("ask-all").onclick = () => {
  if (!$("all-form").reportValidity()) return;
  const question = $("all-form").elements.text.value;
  if (/\bwhile (I|we) (was|were) (away|out|gone)\b/i.test(question)) return $("away").requestSubmit();
  showResult(results, "Asking the likeliest sources", async (signal) => {
    const found = await json("/ask", { base: LIBRARY, method: "POST", body: { question }, signal });
    const view = (answer) => el("section.turn", {}, heading(answer, found.question), answerView(answer.source, answer));
    return [...found.answers.map(view), ...notes(found)];
  });
};
onSubmit($("away"), catchUp);
search.connect($("all-form"), results, () => null);

$("since").value = local(Number(localStorage.left ?? Date.now() - 86_400_000));
addEventListener("pagehide", () => (localStorage.left = Date.now()));
