// The HTTP API. A failure is an Error whose message can be shown as it is.

export function url(path, query) {
  return `/api/sources${path}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

export async function request(path, { query, body, ...options } = {}) {
  if (body) {
    options.body = JSON.stringify(body);
    options.headers = { "Content-Type": "application/json" };
  }
  const response = await fetch(url(path, query), options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("Backglance is not answering. Is it still running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}.`);
}

export const json = async (path, options) => (await request(path, options)).json();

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
