// The timeline: one canvas, however many events there are. It is also the player's slider.

import { $, clock, say } from "./dom.js";
import * as player from "./player.js";

const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const NARROWEST = 10; // Seconds across the whole width.
const [slider, canvas] = [$("timeline"), $("tracks")];

const marks = { duration: 0, chapters: [], events: [], alerts: [], cited: [], tracks: [] };
let zoom = 1;
let from = 0;
let dragged = null; // The time under a pointer that is held down.

const across = () => marks.duration / zoom || 1;

export function reset(duration) {
  [zoom, from] = [1, 0];
  set({ duration, chapters: [], alerts: [], cited: [], tracks: [] });
}

export function set(changes) {
  if (Object.entries(changes).every(([name, value]) => marks[name] === value)) return;
  Object.assign(marks, changes);
  if (changes.chapters) marks.events = changes.chapters.flatMap((chapter) => chapter.events);
  draw();
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const x = (time) => ((time - from) / across()) * width;
  const colour = (name) => (pen.fillStyle = style.getPropertyValue(`--${name}`));
  pen.scale(devicePixelRatio, devicePixelRatio);

  function bars(name, spans, top, tall, thinnest = 1) {
    colour(name);
    for (const { start, end } of spans) {
      const [left, right] = [Math.max(x(start), 0), Math.min(x(end), width)];
      if (right < 0 || left > width) continue;
      const wide = Math.max(right - left - (right - left > 5 ? 1.5 : 0), thinnest);
      pen.fillRect(Math.min(left, width - wide), top, wide, tall);
    }
  }
  const ofKind = (kind) => marks.events.filter((event) => event.kind === kind);
  bars("sunk", [{ start: 0, end: Infinity }], 10, 30);
  bars("chapter", marks.chapters, 10, 19);
  bars("event", ofKind("event"), 31, 9, 0.5);
  bars("track", marks.tracks, 22, 7, 2);
  bars("gap", ofKind("not_watched"), 10, 30, 2);
  bars("cited", marks.cited, 2, 6, 6);
  bars("alert", marks.alerts.map(({ time }) => ({ start: time, end: time })), 2, 38, 3);

  pen.font = `11px ${style.fontFamily}`;
  colour("quiet");
  const least = (across() / width) * 75;
  const step = TICKS.find((tick) => tick >= least) ?? Math.ceil(least / 86400) * 86400;
  for (let time = Math.ceil(from / step) * step; width && x(time) < width - 40; time += step) {
    pen.fillText(clock(time), x(time) + 4, 55);
    pen.fillRect(x(time), 44, 0.5, 11);
  }
  $("zoom-out").disabled = zoom === 1;
  $("zoom-in").disabled = across() <= NARROWEST;
  placePlayhead();
}

function placePlayhead() {
  const time = dragged ?? player.time();
  $("playhead").style.left = `${Math.min(Math.max((time - from) / across(), 0), 1) * 100}%`;
  slider.ariaValueMax = marks.duration;
  slider.ariaValueNow = time.toFixed(2);
  slider.ariaValueText = `${clock(time)} of ${clock(marks.duration)}`;
}

function centre(newZoom = zoom) {
  zoom = Math.max(1, Math.min(newZoom, marks.duration / NARROWEST));
  from = Math.max(0, Math.min(player.time() - across() / 2, marks.duration - across()));
  draw();
}

function point(pointer) {
  const { left, width } = slider.getBoundingClientRect();
  const share = Math.min(Math.max((pointer.clientX - left) / width, 0), 1);
  const time = from + share * across();
  const alert = marks.alerts.find((one) => Math.abs(one.time - time) < (across() / width) * 5);
  const event = marks.events.find((one) => one.start <= time && time < one.end);
  const there = marks.tracks.filter((one) => one.start <= time && time <= one.end).map((one) => `${one.label} #${one.id}`);
  const text = alert ? `Alert: ${alert.condition}` : [there.join(", "), event?.text].filter(Boolean).join(" · ");
  say($("tip"), `${clock(time)}  ${text.length > 160 ? `${text.slice(0, 160)}…` : text}`);
  Object.assign($("tip").style, { left: `${share * 100}%`, translate: `${-share * 100}%` });
  return time;
}

slider.onpointerdown = (pointer) => {
  if (pointer.button) return;
  slider.setPointerCapture(pointer.pointerId);
  dragged = point(pointer);
  placePlayhead();
};
slider.onpointermove = (pointer) => {
  const time = point(pointer);
  if (dragged !== null) dragged = time;
  placePlayhead();
};
slider.onpointerup = () => {
  const time = dragged;
  dragged = null;
  if (time !== null) player.seek(time);
};
slider.onpointercancel = () => (dragged = null);
slider.onpointerleave = () => say($("tip"), "");
slider.onkeydown = (key) => {
  const [now, step] = [player.time(), key.shiftKey ? 60 : 5];
  const action = {
    ArrowLeft: () => player.seek(now - step),
    ArrowRight: () => player.seek(now + step),
    PageUp: () => player.seek(marks.chapters.findLast(({ start }) => start < now - 1)?.start ?? 0),
    PageDown: () => player.seek(marks.chapters.find(({ start }) => start > now + 0.1)?.start ?? now),
    Home: () => player.seek(0),
    End: () => player.seek(marks.duration),
    " ": player.toggle,
    "+": () => centre(zoom * 4),
    "-": () => centre(zoom / 4),
  }[key.key];
  if (!action || key.ctrlKey || key.metaKey || key.altKey) return;
  key.preventDefault();
  action();
};
$("zoom-in").onclick = () => centre(zoom * 4);
$("zoom-out").onclick = () => centre(zoom / 4);
player.events.addEventListener("time", () => {
  const time = player.time();
  if (zoom > 1 && (time < from || time > from + across())) centre();
  else placePlayhead();
});
new ResizeObserver(draw).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
