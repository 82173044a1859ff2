// The HTTP API. A failure is an Error whose message can be shown as it is.

export const LIBRARY = "/api/library";
const SILENT = "Backglance is not answering. Is it still running?";

export function url(path, query, base = "/api/sources") {
  return `${base}${path}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

const refusal = (problem, status) => new Error(problem?.detail ?? `The server answered ${status}.`);

export async function request(path, { base, query, ...options } = {}) {
  if (options.body && !(options.body instanceof Blob)) {
    options.body = JSON.stringify(options.body);
    options.headers = { "Content-Type": "application/json" };
  }
  const response = await fetch(url(path, query, base), options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error(SILENT);
  });
  if (response.ok) return response;
  throw refusal(await response.json().catch(() => null), response.status);
}

export const json = async (path, options) => (await request(path, options)).json();

export async function download(name, path, options) {
  const href = URL.createObjectURL(await (await request(path, options)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Not by fetch, which tells nothing of its progress. */
export function upload(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const call = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    call.onload = () => (call.status < 300 ? resolve(call.response) : reject(refusal(call.response, call.status)));
    call.onerror = () => reject(new Error(`${file.name} could not be sent. Add a folder by its path.`));
    call.onabort = () => reject(signal.reason);
    signal.onabort = () => call.abort();
    call.open("POST", url("/uploads", { name: file.name }, LIBRARY));
    call.send(file);
  });
}

/** The objects of a reply that has one a line, as they arrive. */
export async function* lines(path, options) {
  const response = await request(path, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}
