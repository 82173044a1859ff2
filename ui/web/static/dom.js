// Everything on the page is made here, and strings only ever become text nodes.

export const $ = (id) => document.getElementById(id);

/** `el("p.quiet", { title }, "text", child)`. Children that are false or empty are left out. */
export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** Show a message in `node`, or hide it if there is none. */
export function say(node, text) {
  if (node.textContent !== (text ?? "")) node.textContent = text ?? "";
  node.hidden = !text;
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

/** Do a button's work, once at a time. It spins meanwhile, and a failure is shown in `problem`. */
export async function attempt(button, problem, work) {
  if (button.ariaBusy) return;
  button.ariaBusy = true;
  say(problem, "");
  await work().catch((error) => say(problem, error.message));
  button.ariaBusy = null;
}

/** Fill `node` with what `make` gives. A later call, or `reset`, abandons this one. */
export async function showResult(node, doing, make) {
  reset(node, el("p.empty.busy", {}, doing));
  const { signal } = (node.filling = new AbortController());
  const result = await make(signal).catch((error) => el("p.error", { role: "alert" }, error.message));
  if (!signal.aborted) node.replaceChildren(...[result].flat().filter(Boolean));
}

export function reset(node, ...children) {
  node.filling?.abort();
  node.replaceChildren(...children);
}

export function chip(text, kind, remove) {
  const button = { onclick: ({ target }) => remove(target), ariaLabel: `Remove the ${kind}: ${text}` };
  return el("li", {}, text, el("button.plain", button, "✕"));
}

/** A long list, made a page at a time. */
export function paged(name, items, make, { first = 0, size = 40 } = {}) {
  const list = el(name);
  const more = el("button.plain", { onclick: () => grow(size)?.querySelector("button")?.focus() });
  function grow(count) {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + count).map(make));
    const left = items.length - list.children.length;
    say(more, left ? `Show more (${left.toLocaleString()} left)` : "");
    return list.children[shown];
  }
  grow(Math.max(first, size));
  return el("div", {}, list, more);
}

export function clock(seconds) {
  const whole = Math.floor(seconds + 0.001);
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export const span = ({ start, end }) =>
  clock(start) === clock(end) ? clock(start) : `${clock(start)}–${clock(end)}`;

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
