// A search form with its matches, for one source or for all.

import { download, LIBRARY, request } from "./api.js";
import { attempt, count, el, onSubmit, showResult } from "./dom.js";
import { card } from "./moments.js";

const limit = 12;

/** `scope` gives the id of the source to search, or nothing for all. */
export function connect(form, results, scope) {
  const { text, like, picture } = form.elements;
  onSubmit(form, () => {
    const [id, query] = [scope(), { text: text.value, limit }];
    const find = (signal) => request(id ? `/${id}/search` : "/search", { base: id ? undefined : LIBRARY, query, signal });
    showResult(results, "Searching", async (signal) => noted(await find(signal), !id));
  });
  like.onclick = () => picture.click();
  picture.onchange = () => {
    searchLike(picture.files[0], results, scope());
    form.reset();
  };
}

export function searchLike(picture, results, source) {
  showResult(results, "Searching", async (signal) => {
    const options = { base: LIBRARY, method: "POST", query: { limit, ...(source && { source }) }, signal };
    return noted(await request("/search", { ...options, body: await picture }), !source);
  });
}

/** The matches, under a line for each source that was not searched in full. */
async function noted(response, named) {
  const notes = JSON.parse(response.headers.get("Backglance-Notes") ?? "[]");
  return [...notes.map((note) => el("p.quiet", {}, note)), view(await response.json(), named)].flat();
}

function view(matches, named) {
  const caveat = " Sources count as far as they are watched, and only the likeliest get a close look, so search one by itself for something small.";
  if (!matches.length) return el("p.empty", {}, "Nothing matches that.", named && caveat);
  const problem = el("p.error", { role: "alert", hidden: true });
  const exporter = (form, name) => {
    const save = () => download(`matches.${form}`, `/export/${form}`, { base: LIBRARY, method: "POST", body: matches });
    return el("button.plain", { onclick: ({ target }) => attempt(target, problem, save) }, name);
  };
  return [
    el("div.row.exports", {}, el("span.quiet", {}, count(matches.length, "result")), exporter("csv", "Export as CSV"), exporter("otio", "Export for an editor")),
    problem,
    el("div.moments", {}, matches.map((match) => card(match.source, match, { named, margin: 0 }))),
  ];
}
