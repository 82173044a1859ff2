// What is drawn over the picture: the boxes of what moves, and zones.

import { json } from "./api.js";
import { $ } from "./dom.js";
import * as player from "./player.js";

const WINDOW = 30; // Seconds of paths that are fetched at once.
const canvas = $("overlay");
const shapes = { zones: [], draft: [] };
let [source, loaded, tracks] = [null, null, []];

export function update(listing) {
  if (listing.id !== source?.id) tracks = [];
  source = listing;
  draw();
}

export function set(changes) {
  Object.assign(shapes, changes);
  draw();
}

/** Where a pointer is, in shares of the picture, which is centred in the stage. */
export function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const scale = Math.min(width / canvas.width, height / canvas.height);
  const share = (offset, room, side) => +Math.min(Math.max((offset - room / 2) / (side * scale) + 0.5, 0), 1).toFixed(3);
  return [share(clientX - left, width, canvas.width), share(clientY - top, height, canvas.height)];
}

async function load(time) {
  const start = Math.floor(time / WINDOW) * WINDOW;
  const version = `${source.id} ${start} ${source.revision} ${source.live && Math.min(source.watched, start + WINDOW + 1)}`;
  if (version === loaded || !source.watched) return;
  loaded = version;
  const found = await json(`/${source.id}/tracks`, { query: { start, end: start + WINDOW } }).catch(() => []);
  if (version !== loaded) return;
  tracks = found;
  draw();
}

function boxAt({ path }, time) {
  const [from, box] = path.findLast(([seen]) => seen <= time) ?? path[0];
  const [to, next] = path.find(([seen]) => seen > from) ?? [Infinity, box];
  // A longer wait between two sightings was spent standing.
  const share = to - from <= 1.5 ? Math.max(time - from, 0) / (to - from) : 0;
  return box.map((edge, index) => edge + (next[index] - edge) * share);
}

function draw() {
  if (!source) return;
  const [time, boxed, aspect] = [player.time(), $("boxes").ariaPressed === "true", player.aspect()];
  const [width, height] = ([canvas.width, canvas.height] = [Math.round(540 * aspect), 540]);
  const pen = Object.assign(canvas.getContext("2d"), { lineWidth: 2.5, font: "600 18px sans-serif", shadowColor: "#000", shadowBlur: 3 });
  function outline(points, name, colour) {
    if (points.length === 2) points = [points[0], [points[1][0], points[0][1]], points[1], [points[0][0], points[1][1]]];
    pen.strokeStyle = pen.fillStyle = colour;
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x * width, y * height);
    pen.closePath();
    pen.stroke();
    pen.fillText(name, points[0][0] * width, Math.max(points[0][1] * height - 6, 18));
  }
  if (boxed) load(time);
  const present = tracks.filter((one) => boxed && one.path.length && one.start <= time && time <= one.end);
  for (const track of present) {
    const box = boxAt(track, time);
    outline([box.slice(0, 2), box.slice(2)], `${track.label} #${track.id}`, "#ffc53d");
  }
  canvas.ariaLabel = `In view: ${present.map(({ label }) => label).join(", ") || "nothing that is tracked"}`;
  if ($("zones").hidden) return;
  for (const { points, name, ignore } of shapes.zones) outline(points, ignore ? `${name} (ignored)` : name, "#52e0cb");
  if (shapes.draft.length) outline(shapes.draft, "•", "#fff");
}

$("boxes").onclick = () => {
  $("boxes").ariaPressed = $("boxes").ariaPressed !== "true";
  draw();
};
$("video").addEventListener("play", function animate() {
  draw();
  if (!$("video").paused) requestAnimationFrame(animate);
});
player.events.addEventListener("time", draw);
