// Polls the library, and keeps every part of the page on the selected source.

import * as alerts from "./alerts.js";
import { json, request } from "./api.js";
import * as chat from "./chat.js";
import { $, el, onSubmit, say } from "./dom.js";
import * as library from "./library.js";
import * as panels from "./panels.js";
import * as player from "./player.js";
import * as timeline from "./timeline.js";

const WORKING = ["waiting", "glancing", "observing", "live"];
let listings = [];
let selected = null;
let drawn = null; // The revision of the timeline on screen, and whether another is on its way.
let refusal = null; // Why the last button in the source's header did not work.
let [timer, polls] = [0, 0];

async function poll() {
  const turn = ++polls;
  clearTimeout(timer);
  try {
    const found = await json("");
    if (turn !== polls) return;
    listings = found;
    say($("offline"), "");
    render();
  } catch (error) {
    if (turn !== polls) return;
    say($("offline"), error.message);
  }
  const busy = listings.some(({ state, alerting }) => WORKING.includes(state) || alerting);
  timer = setTimeout(poll, busy && !document.hidden ? 1000 : 5000);
}

function render() {
  const find = (id) => listings.find((listing) => listing.id === id);
  const before = selected;
  selected = find(location.hash.slice(1)) ?? find(before?.id) ?? listings[0] ?? null;
  library.show(listings, selected?.id);
  $("welcome").hidden = Boolean(selected);
  $("source").hidden = !selected;
  document.title = selected ? `${selected.name} · Backglance` : "Backglance";
  if (!selected) return $("video").pause();

  if (selected.id !== before?.id) {
    [drawn, refusal] = [{ revision: null, loading: false }, null];
    timeline.reset(selected.duration);
    for (const part of [player, panels, alerts, chat]) part.open(selected);
  }
  say($("name"), selected.name);
  say($("state"), library.describe(selected));
  say($("source-error"), refusal ?? selected.error);
  const idle = { ready: "Update", paused: "Resume", failed: "Try again" }[selected.state];
  say($("watch"), WORKING.includes(selected.state) ? "Pause watching" : idle);
  $("watch").title = selected.state === "ready" ? "Watch whatever is new or not yet described" : "";
  timeline.set({ duration: selected.duration });
  player.update(selected);
  alerts.update(selected);
  if (drawn.revision !== selected.revision && !drawn.loading) loadTimeline(selected, drawn);
}

async function loadTimeline(listing, own) {
  Object.assign(own, { revision: listing.revision, loading: true });
  try {
    const found = await json(`/${listing.id}/timeline`);
    if (own !== drawn) return;
    timeline.set(found);
    panels.showChapters(found.chapters, listing);
    alerts.showFired(found.alerts);
    alerts.showUnchecked(found.unchecked);
  } catch (error) {
    if (own === drawn) $("chapters").replaceChildren(el("p.error", {}, error.message));
  } finally {
    own.loading = false;
  }
}

async function change(button, path, method) {
  button.disabled = true;
  refusal = await request(path, { method }).then(() => null, (error) => error.message);
  button.disabled = false;
  await poll();
}

onSubmit($("add"), async () => {
  const [input, button] = $("add").elements;
  // A file manager's "copy as path" puts quotes around it.
  const typed = input.value.trim().replace(/^(["'])(.*)\1$/, "$2");
  if (typed.includes("://")) input.value = ""; // It may hold a password.
  button.disabled = true;
  say($("add-error"), "");
  try {
    const added = await json("", { method: "POST", body: { location: typed } });
    input.value = "";
    history.pushState(null, "", `#${added.id}`);
    library.setDrawer(false);
    await poll();
  } catch (error) {
    say($("add-error"), error.message);
  }
  button.disabled = false;
});

$("watch").onclick = () =>
  change($("watch"), `/${selected.id}/watch`, WORKING.includes(selected.state) ? "DELETE" : "POST");
$("forget").onclick = () => {
  const { id, name, live } = selected;
  const footage = live ? ", with the only copy of any footage that it recorded." : ". The video itself is not touched.";
  say($("confirm-text"), `What Backglance remembers of ${name} will be deleted${footage}`);
  $("really").onclick = () => {
    $("confirm").close();
    chat.drop(id);
    change($("forget"), `/${id}?footage=${live}`, "DELETE");
  };
  $("confirm").showModal();
};
$("keep").onclick = () => $("confirm").close();
addEventListener("hashchange", render);
addEventListener("stale", poll);
addEventListener("keydown", (key) => {
  if (key.key !== "/" || key.target.matches("input, textarea")) return;
  key.preventDefault();
  $(selected ? "question" : "location").focus();
});

history.replaceState(null, "", `/${location.hash}`); // The cookie has the token now.
poll();
