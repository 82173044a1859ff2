// What must be noticed whichever source is on screen: a new alert, and a source that is down.

import { $, clock, el, say } from "./dom.js";
import { show } from "./player.js";

const announced = new Map();
const seenKey = ({ id }) => `seen ${id}`;

/** Alerts that have fired since the source's Alerts tab was last on screen. */
export const unseen = (listing) => Math.max(listing.fired - Number(localStorage[seenKey(listing)] ?? 0), 0);

export function update(listings, selected) {
  if (selected && !$("alerts").hidden && !document.hidden) localStorage[seenKey(selected)] = selected.fired;
  for (const listing of listings) {
    if (listing.fired < localStorage[seenKey(listing)]) localStorage[seenKey(listing)] = listing.fired;
    if (listing.fired > (announced.get(listing.id) ?? Infinity)) announce(listing);
    announced.set(listing.id, listing.fired);
  }
  if (!listings.some(({ id }) => id === $("toast").dataset.source)) $("toast").hidden = true;

  const down = listings.filter((one) => one.alert_error || (one.error && (one.live || one.conditions.length)));
  const texts = down.map((one) => `${one.name} is not being watched, so no alert can come from it. ${one.error ?? one.alert_error}`);
  const undelivered = new Set(listings.flatMap((one) => one.undelivered));
  say($("alarm"), [...texts, ...undelivered].join("\n"));
}

/** It stays until it is dismissed, since nobody may be looking. */
function announce({ id, name, last_alert: { condition, time } }) {
  const close = () => ($("toast").hidden = true);
  const open = () => {
    close();
    show(id, time, { play: true });
  };
  $("toast").replaceChildren(
    el("button.plain", { onclick: open }, `Alert on ${name} at ${clock(time)}: ${condition}`),
    el("button.plain", { onclick: close, ariaLabel: "Dismiss" }, "✕"),
  );
  $("toast").dataset.source = id;
  $("toast").hidden = false;
}
