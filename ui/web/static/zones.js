// Zones, drawn on the picture. The corners are also a text field, for the keyboard.

import { json } from "./api.js";
import { $, attempt, chip, onSubmit, say } from "./dom.js";
import * as overlay from "./overlay.js";

const form = $("zone-form");
const { name, corners, ignore, save } = form.elements;
const points = () => corners.value.split(/\s+/).filter(Boolean).map((pair) => pair.split(",").map(Number));
let [id, pressed] = [null, null];

export function open(listing) {
  id = listing.id;
  form.reset();
  show([]);
  change(save);
}

function show(zones) {
  const remove = (zone) => (button) => change(button, { method: "DELETE", query: { name: zone.name } });
  $("zone-list").replaceChildren(...zones.map((zone) => chip(zone.name, "zone", remove(zone))));
  overlay.set({ zones });
}

function change(button, options) {
  const own = id;
  return attempt(button, $("zone-error"), async () => {
    const zones = await json(`/${own}/zones`, options);
    if (own !== id) return;
    show(zones);
    if (options?.body) form.reset();
    if (options) dispatchEvent(new Event("stale"));
  });
}

function setCorners(draft) {
  corners.value = draft.join(" ");
  say($("zone-error"), "");
  overlay.set({ draft });
}

// A drag makes a rectangle, and each click adds a corner.
const dragged = (point) => pressed && Math.hypot(point[0] - pressed[0], point[1] - pressed[1]) > 0.02;
$("overlay").onpointerdown = (pointer) => {
  $("overlay").setPointerCapture(pointer.pointerId);
  setCorners([...points(), (pressed = overlay.pointOf(pointer))]);
};
$("overlay").onpointermove = (pointer) => dragged(overlay.pointOf(pointer)) && setCorners([pressed, overlay.pointOf(pointer)]);
$("overlay").onlostpointercapture = () => (pressed = null);
corners.oninput = () => overlay.set({ draft: points() });
form.onreset = () => setCorners([]);
onSubmit(form, () => change(save, { method: "POST", body: { name: name.value, points: points(), ignore: ignore.checked } }));
