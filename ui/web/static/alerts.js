// Standing alerts: the conditions that are set, and those that have fired.

import { json } from "./api.js";
import { $, clock, el, onSubmit, paged, say } from "./dom.js";
import { thumbnail } from "./moments.js";
import { show } from "./player.js";

const TOAST_SECONDS = 12;
let source = null;
let known = null; // The alerts that had fired at the last look.
let toastTimer = 0;

export function open(listing) {
  [source, known] = [null, null];
  say($("toast"), "");
  $("fired").replaceChildren();
  showUnchecked([]);
  update(listing);
}

export function update(listing) {
  const before = source;
  source = listing;
  if (before?.alert_error !== listing.alert_error) say($("alert-error"), listing.alert_error);
  $("conditions").classList.toggle("looking", listing.alerting && !listing.live);
  if (JSON.stringify(before?.conditions) === JSON.stringify(listing.conditions)) return;
  $("conditions").replaceChildren(...listing.conditions.map(chip));
}

export function showFired(alerts) {
  const key = ({ condition, time }) => `${time} ${condition}`;
  if (known?.size === alerts.length) return;
  const fresh = known && alerts.findLast((alert) => !known.has(key(alert)));
  known = new Set(alerts.map(key));
  if (fresh) announce(fresh);
  const view = (alert) => thumbnail(source.id, { ...alert, text: alert.condition });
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

function announce({ condition, time, start }) {
  say($("toast"), `Alert at ${clock(time)}: ${condition}`);
  $("toast").onclick = () => {
    say($("toast"), "");
    show(start);
  };
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("toast"), ""), TOAST_SECONDS * 1000);
}

function chip(condition) {
  const onclick = () => set(source.conditions.filter((other) => other !== condition));
  return el("li", {}, condition, el("button.plain", { onclick, ariaLabel: `Remove the alert: ${condition}` }, "✕"));
}

async function set(conditions) {
  const { id } = source;
  $("condition").focus();
  say($("alert-error"), "");
  try {
    const listing = await json(`/${id}/alerts`, { method: "PUT", body: { conditions } });
    if (id === source.id) update(listing);
    dispatchEvent(new Event("stale"));
    return true;
  } catch (error) {
    say($("alert-error"), error.message);
    return false;
  }
}

onSubmit($("alert-form"), async () => {
  if (await set([...source.conditions, $("condition").value])) $("alert-form").reset();
});
