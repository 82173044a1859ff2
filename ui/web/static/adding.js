// Adding a source: by its path or address, or by picking or dropping a file.

import { json, LIBRARY, upload } from "./api.js";
import { $, attempt, onSubmit, say } from "./dom.js";
import { setDrawer } from "./library.js";

const size = (bytes) => (bytes < 1e9 ? `${+(bytes / 1e6).toFixed(1)} MB` : `${+(bytes / 1e9).toFixed(1)} GB`);
let limit = Infinity;
let queue = Promise.resolve();

function added({ id }) {
  history.pushState(null, "", `#${id}`);
  setDrawer(false);
  dispatchEvent(new Event("stale"));
}

async function send(file) {
  if (file.size > limit) throw new Error(`${file.name} is over the limit of ${size(limit)}. Add it by its path.`);
  const abort = new AbortController();
  const [text, cancel, bar] = $("uploading").children;
  const tell = (share) => {
    bar.value = share;
    text.textContent = share < 1 ? `Uploading ${file.name}, ${Math.floor(share * 100)}%` : `Opening ${file.name}`;
    cancel.hidden = share === 1;
  };
  cancel.onclick = () => abort.abort();
  tell(0);
  $("uploading").hidden = false;
  added(await upload(file, tell, abort.signal).finally(() => ($("uploading").hidden = true)));
}

/** One at a time, and a refusal stays on show while the others go on. */
function take(files) {
  const refusals = [];
  say($("add-error"), "");
  setDrawer(true);
  for (const file of files) {
    queue = queue.then(() => send(file)).catch((error) => {
      if (error.name !== "AbortError") refusals.push(error.message);
      say($("add-error"), refusals.join(" "));
    });
  }
}

onSubmit($("add"), () => {
  const [input, button] = $("add").elements;
  // A file manager's "copy as path" puts quotes around it.
  const location = input.value.trim().replace(/^(["'])(.*)\1$/, "$2");
  if (location.includes("://")) input.value = ""; // It may hold a password.
  attempt(button, $("add-error"), async () => {
    added(await json("", { method: "POST", body: { location } }));
    input.value = "";
  });
});
$("location").oninput = () => say($("add-error"), "");
$("pick").onclick = () => $("picked").click();
$("picked").onchange = () => {
  take([...$("picked").files]);
  $("picked").value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (drag) => {
    if (!drag.dataTransfer.types.includes("Files")) return;
    drag.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") take([...drag.dataTransfer.files]);
  });
}
json("", { base: LIBRARY }).then(
  (limits) => say($("limit"), `Or drop one here, up to ${size((limit = limits.upload))}.`),
  () => {}, // The poll says that the server is away.
);
