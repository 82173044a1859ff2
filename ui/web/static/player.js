// One playhead on the source's clock, over the file itself or over pieces made on demand.

import { json, request, url } from "./api.js";
import { $, clock, say } from "./dom.js";

const SPEEDS = [1, 1.5, 2, 4, 0.5];
const video = $("video");

let source = null;
let playback = null;
let piece = null; // The index of the piece that is loaded.
let pieces = new Map(); // The few that are loaded or on their way.
let wanted = null; // Where the playhead is while the picture has yet to follow.
let playing = false;
let following = false; // Showing a live source's newest picture.
let latest = 0; // Numbers the seeks, so that a slow one cannot overtake a later one.

export const events = new EventTarget();

export function time() {
  if (following) return source.duration;
  return wanted ?? (piece ?? 0) * (playback?.piece_seconds ?? 0) + video.currentTime;
}

export async function open(listing) {
  [source, playback, piece, wanted, playing] = [listing, null, null, 0, false];
  dropPieces(() => true);
  video.removeAttribute("src");
  video.load();
  $("held").hidden = true;
  $("newest").removeAttribute("src");
  follow(listing.state === "live");
  note("");
  try {
    const found = await json(`/${listing.id}/playback`);
    if (source.id !== listing.id) return;
    playback = found;
    if (!following) seek(wanted);
  } catch (error) {
    if (source.id === listing.id) note(error.message);
  }
}

export function update(listing) {
  const [was, live] = [source.state === "live", listing.state === "live"];
  source = listing;
  if (live && !was) follow(true);
  if (following && !live) seek(listing.duration);
  if (following) showNewest();
  changed();
}

export async function seek(to) {
  const turn = ++latest;
  wanted = Math.max(0, Math.min(to, source.duration));
  follow(false);
  if (!playback) return;
  if (!source.duration) return note("Nothing has been recorded.");
  try {
    if (!playback.direct) await loadPiece(turn);
    else if (!video.src) video.src = url(`/${source.id}/file`);
  } catch (error) {
    if (turn !== latest) return;
    piece = null;
    $("held").hidden = true;
    video.removeAttribute("src");
    video.load();
    setPlaying(false);
    return note(error.message);
  }
  if (turn === latest && video.readyState) arrive();
}

/** The shape of the picture on screen. */
export function aspect() {
  const { naturalWidth, naturalHeight } = $("newest");
  return (following ? naturalWidth / naturalHeight : video.videoWidth / video.videoHeight) || 16 / 9;
}

export const isLive = () => following;

/** Seek on a click that may have been far below the player, or about another source. */
export function show(id, to, { play = false } = {}) {
  if (id !== source?.id || $("source").hidden) return location.assign(`#${id}/${to}${play ? "/play" : ""}`);
  playing ||= play;
  seek(to);
  $("player").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

export function toggle() {
  if (following) {
    playing = true;
    return seek(source.duration - (playback?.piece_seconds ?? 0));
  }
  const atEnd = time() >= source.duration - 0.1;
  setPlaying(!playing);
  if (playing && (atEnd || wanted !== null)) seek(atEnd ? 0 : wanted);
}

function pieceAt(at) {
  return Math.floor(Math.max(Math.min(at, source.duration - 0.05), 0) / playback.piece_seconds);
}

async function loadPiece(turn) {
  const index = pieceAt(wanted);
  dropPieces((other, { end }) => Math.abs(other - index) > 1 || end < pieceEnd(other));
  if (index === piece && pieces.has(index)) return;
  video.pause();
  const slow = setTimeout(() => turn === latest && note("Preparing the video…", true), 300);
  const blob = await fetchPiece(index).finally(() => clearTimeout(slow));
  if (turn !== latest) return;
  holdPicture();
  URL.revokeObjectURL(video.src);
  piece = index;
  video.src = URL.createObjectURL(blob);
}

// A source that grows makes its last piece longer.
const pieceEnd = (index) => Math.min((index + 1) * playback.piece_seconds, source.duration);

function fetchPiece(index) {
  if (!pieces.has(index)) {
    const abort = new AbortController();
    const blob = request(`/${source.id}/pieces/${index}`, { signal: abort.signal }).then((r) => r.blob());
    const entry = { abort, blob, end: pieceEnd(index) };
    blob.catch(() => pieces.get(index) === entry && pieces.delete(index));
    pieces.set(index, entry);
  }
  return pieces.get(index).blob;
}

function dropPieces(stale) {
  for (const [index, entry] of pieces) {
    if (!stale(index, entry)) continue;
    entry.abort.abort();
    pieces.delete(index);
  }
}

/** Keep the last picture behind the video, which is blank for a moment between pieces. */
function holdPicture() {
  if (video.readyState < 2 || !video.videoWidth) return;
  const held = Object.assign($("held"), { width: video.videoWidth, height: video.videoHeight });
  held.getContext("2d").drawImage(video, 0, 0);
  held.hidden = false;
}

function arrive() {
  if (wanted === null || (!playback.direct && piece !== pieceAt(wanted))) return;
  // The millisecond keeps rounding from showing the frame before the one that was cited.
  video.currentTime = wanted - (piece ?? 0) * playback.piece_seconds + 0.001;
  wanted = null;
  changed();
  note(playback.has_picture ? "" : "Sound only");
  setPlaying(playing);
}

function usePieces() {
  if (!playback || !video.src) return;
  if (!playback.direct) return note("This browser cannot play H.264 video.");
  const at = time();
  playback.direct = false;
  seek(at);
}

function setPlaying(on) {
  playing = on;
  if (!on) video.pause();
  else if (wanted === null) video.play().catch(() => {}); // A seek may interrupt it.
  if (on && piece !== null && pieceEnd(piece) < source.duration) fetchPiece(piece + 1);
  label($("play"), ...(on ? ["Pause", "pause"] : ["Play", "play"]));
}

function follow(on) {
  following = on;
  if (on) {
    latest++;
    setPlaying(false);
    showNewest();
  }
  $("newest").hidden = !on || !$("newest").src;
  changed();
}

let fetchingNewest = false;

async function showNewest() {
  if (fetchingNewest) return;
  const [id, image] = [source.id, new Image()];
  fetchingNewest = true;
  image.src = url(`/${id}/frame`, { now: Date.now() });
  const loaded = await image.decode().then(() => true, () => false);
  fetchingNewest = false;
  if (!following || id !== source.id) return;
  if (loaded) $("newest").replaceWith(Object.assign(image, { id: "newest", alt: "The newest picture" }));
  note(loaded ? "" : "Waiting for the camera…", true);
}

function note(text, busy = false) {
  say($("stage-note"), text);
  $("stage-note").classList.toggle("busy", busy);
}

function label(button, name, icon) {
  button.ariaLabel = name;
  button.querySelector("use").setAttribute("href", `#i-${icon}`);
}

function changed() {
  if (!source) return;
  $("clock").textContent = `${clock(time())} / ${clock(source.duration)}`;
  $("live").hidden = source.state !== "live";
  $("live").ariaPressed = following;
  events.dispatchEvent(new Event("time"));
}

video.addEventListener("timeupdate", changed);
video.addEventListener("error", usePieces);
video.addEventListener("loadedmetadata", () => {
  // A browser that lacks the picture's codec may play the sound alone, and report no error.
  if (playback.has_picture && !video.videoWidth && playback.direct) usePieces();
  else arrive();
});
video.addEventListener("ended", () => {
  if (!playing || wanted !== null) return;
  const end = piece === null ? Infinity : (pieces.get(piece)?.end ?? pieceEnd(piece));
  if (end < source.duration - 0.05) seek(end);
  else if (source.state === "live") follow(true);
  else setPlaying(false);
});
video.addEventListener("click", toggle);
$("play").onclick = toggle;
$("live").onclick = () => follow(true);
$("full").onclick = () => (document.fullscreenElement ? document.exitFullscreen() : $("player").requestFullscreen());
$("full").hidden = !document.fullscreenEnabled;
$("mute").onclick = () => {
  video.muted = !video.muted;
  label($("mute"), ...(video.muted ? ["Unmute", "muted"] : ["Mute", "sound"]));
};
$("speed").onclick = () => {
  const speed = SPEEDS[(SPEEDS.indexOf(video.playbackRate) + 1) % SPEEDS.length];
  video.playbackRate = video.defaultPlaybackRate = speed;
  $("speed").textContent = `${speed}×`;
};
