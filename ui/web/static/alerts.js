// Standing alerts: the conditions that are set, and those that have fired.

import { json } from "./api.js";
import { $, attempt, chip, clock, el, onSubmit, paged, say } from "./dom.js";
import { card } from "./moments.js";

let source = null;
let shown = null; // The alerts on the page.

export function open(listing) {
  [source, shown] = [null, null];
  say($("alert-error"), "");
  $("fired").replaceChildren();
  showUnchecked([]);
  update(listing);
}

export function update(listing) {
  const before = source;
  source = listing;
  const doing = listing.live ? "Armed." : "Checking all that is there, and all that comes.";
  const state = listing.paused ? "Paused. Resume to check what was missed." : listing.alerting ? doing : "All checked.";
  const down = listing.alert_error ?? (!listing.alerting && listing.error);
  say($("armed"), listing.conditions.length ? (down ? `Not armed: ${down}` : state) : "");
  if (JSON.stringify(before?.conditions) === JSON.stringify(listing.conditions)) return;
  const remove = (gone) => (button) => set(button, source.conditions.filter((one) => one !== gone));
  $("conditions").replaceChildren(...listing.conditions.map((one) => chip(one, "alert", remove(one))));
}

export function showFired(alerts) {
  if (shown === JSON.stringify(alerts)) return;
  shown = JSON.stringify(alerts);
  const view = (alert) => card(source.id, { ...alert, text: alert.condition }, { play: true, margin: 3 });
  $("fired").replaceChildren(
    alerts.length
      ? paged("div.moments", alerts.toSorted((a, b) => b.time - a.time), view, { size: 16 })
      : el("p.empty", {}, "No alert has fired. Each fires once per occurrence."),
  );
}

export function showUnchecked(stretches) {
  const told = stretches.slice(-3).map(({ start, end, reason }) => `${clock(start)} to ${clock(end)} (${reason})`);
  const more = stretches.length > told.length ? `, and ${stretches.length - told.length} before` : "";
  say($("unchecked"), told.length ? `Not checked: ${told.join(", ")}${more}.` : "");
}

function set(button, conditions) {
  const { id } = source;
  $("condition").focus();
  return attempt(button, $("alert-error"), async () => {
    const listing = await json(`/${id}/alerts`, { method: "PUT", body: { conditions } });
    if (id === source.id) update(listing);
    if (button.form) button.form.reset();
    dispatchEvent(new Event("stale"));
  });
}

onSubmit($("alert-form"), () => set($("alert-form").elements[1], [...source.conditions, $("condition").value]));
