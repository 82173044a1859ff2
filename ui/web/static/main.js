// Polls the library, and keeps every part of the page on the selected source.

import "./adding.js";
import * as alerts from "./alerts.js";
import { json, request } from "./api.js";
import * as chat from "./chat.js";
import { $, attempt, el, say } from "./dom.js";
import "./everything.js";
import * as library from "./library.js";
import * as notices from "./notices.js";
import * as overlay from "./overlay.js";
import * as panels from "./panels.js";
import * as player from "./player.js";
import * as timeline from "./timeline.js";
import * as transcript from "./transcript.js";
import * as zones from "./zones.js";

const WORKING = ["waiting", "glancing", "observing", "live"];
let listings = [];
let selected = null;
let drawn = null; // The revision of the timeline on screen, and whether another is on its way.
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
  const [place, time, play] = location.hash.slice(1).split("/");
  selected = place === "all" ? null : (find(place) ?? find(before?.id) ?? listings[0] ?? null);
  notices.update(listings, selected);
  library.show(listings, selected?.id);
  $("welcome").hidden = listings.length > 0;
  $("everything").hidden = !listings.length || Boolean(selected);
  $("source").hidden = !selected;
  const unseen = listings.reduce((sum, listing) => sum + notices.unseen(listing), 0);
  document.title = `${unseen ? `(${unseen}) ` : ""}${selected ? `${selected.name} · ` : ""}Backglance`;
  if (!selected) return $("video").pause();

  if (selected.id !== before?.id) {
    drawn = { revision: null, loading: false };
    timeline.reset(selected.duration);
    for (const part of [player, panels, alerts, chat, zones]) part.open(selected);
  }
  if (selected.id !== before?.id || selected.state !== before.state) say($("refusal"), "");
  if (place === selected.id && time) {
    history.replaceState(null, "", `#${place}`);
    player.show(place, Number(time) || 0, { play: Boolean(play) });
  }
  $("name").title = selected.location;
  say($("name"), selected.name);
  say($("state"), library.describe(selected));
  say($("source-error"), [selected.error, ...selected.problems].filter(Boolean).join("\n"));
  const idle = { ready: selected.paused ? "Resume" : "Update", paused: "Resume", failed: "Try again" }[selected.state];
  say($("watch"), WORKING.includes(selected.state) ? "Pause watching" : idle);
  $("watch").title = selected.state === "ready" ? "Watch whatever is new or not yet described" : "";
  timeline.set({ duration: selected.duration });
  for (const part of [player, alerts, overlay, transcript]) part.update(selected);
  if (drawn.revision !== selected.revision && !drawn.loading) loadTimeline(selected, drawn);
}

async function loadTimeline(listing, own) {
  Object.assign(own, { revision: listing.revision, loading: true });
  try {
    const found = await json(`/${listing.id}/timeline`);
    if (own !== drawn) return;
    timeline.set(found);
    panels.showChapters(found.chapters, listing);
    panels.showTracks(found.tracks);
    alerts.showFired(found.alerts);
    alerts.showUnchecked(found.unchecked);
  } catch (error) {
    if (own === drawn) $("chapters").replaceChildren(el("p.error", {}, error.message));
  } finally {
    own.loading = false;
  }
}

function change(button, path, method) {
  return attempt(button, $("refusal"), () => request(path, { method }).then(poll));
}

$("watch").onclick = ({ detail }) =>
  detail < 2 && change($("watch"), `/${selected.id}/watch`, WORKING.includes(selected.state) ? "DELETE" : "POST");
$("forget").onclick = () => {
  const { id, name, live, uploaded } = selected;
  const footage = uploaded ? ", with the copy that was uploaded." : live ? ", with the only copy of any footage that it recorded." : ". The video itself is not touched.";
  say($("confirm-text"), `What Backglance remembers of ${name} will be deleted${footage}`);
  $("really").onclick = () => {
    $("confirm").close();
    chat.drop(id);
    change($("forget"), `/${id}?footage=${live || uploaded}`, "DELETE");
  };
  $("confirm").showModal();
};
$("keep").onclick = () => $("confirm").close();
addEventListener("hashchange", render);
addEventListener("tab", render);
addEventListener("stale", poll);
addEventListener("keydown", (key) => {
  if (key.key !== "/" || key.target.matches("input, textarea")) return;
  key.preventDefault();
  $(selected ? "question" : "location").focus();
});

history.replaceState(null, "", `/${location.hash}`); // The cookie has the token now.
poll();
