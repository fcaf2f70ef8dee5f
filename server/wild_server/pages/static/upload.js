// Sends files one after another, in parts, and goes on from what the coordinator has after any break.
import { $, $$, api, element, number, patiently } from "./tools.js";

const LEAST_PART = 256 << 10;
const MOST_PART = 32 << 20;
let line = Promise.resolve();
let waiting = 0;

async function send(file, name, shelf, onProgress) {
  const key = `${file.size} ${file.lastModified} ${name}`;
  let part = 4 * LEAST_PART;
  return patiently(async () => {
    let state = await api("GET", `/files/unhashed/part?${new URLSearchParams({ key })}`);
    while (!state.entry) {
      const offset = state.received;
      const query = new URLSearchParams({ key, name, shelf, offset, size: file.size });
      const began = performance.now();
      state = await api("PUT", `/files/unhashed/part?${query}`, file.slice(offset, offset + part));
      onProgress(state.received);
      // About a second a part, so that progress shows on a slow line and requests are few on a fast one.
      part = Math.round(Math.max(LEAST_PART, Math.min(MOST_PART, (part * 1000) / (performance.now() - began))));
    }
    return state.entry;
  });
}

function enqueue(file, name, shelf) {
  if (name.split("/").some((part) => part.startsWith("."))) return;
  const bar = element("progress", { max: file.size || 1, value: 0 });
  const word = element("span", { className: "quiet" }, "waiting");
  const item = element("li", {}, element("div", { className: "row spread" }, name, word), bar);
  $("#uploads").append(item);
  waiting += 1;
  line = line.then(async () => {
    try {
      word.textContent = "sending";
      const entry = await send(file, name, shelf, (sent) => {
        bar.value = sent;
        word.textContent = `${number(Math.round(sent / 1e6))} of ${number(Math.round(file.size / 1e6))} MB`;
      });
      word.textContent = entry.name === name ? "in your library" : `in your library as ${entry.name}`;
      htmx.trigger(document.body, "changed");
    } catch (error) {
      Object.assign(word, { className: "note", textContent: error.message });
    }
    bar.remove();
    waiting -= 1;
  });
}

async function enqueueDropped(entry) {
  if (entry.isFile) return entry.file((file) => enqueue(file, entry.fullPath.slice(1), "video"));
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((resolve) => reader.readEntries(resolve))).length; ) batch.forEach(enqueueDropped);
}

for (const input of $$("input[type=file]")) {
  input.addEventListener("change", () => {
    for (const file of input.files) enqueue(file, file.webkitRelativePath || file.name, input.dataset.shelf);
    input.value = "";
  });
}
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("ready", name === "dragover");
    if (name === "drop") [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean).forEach(enqueueDropped);
  });
}
addEventListener("beforeunload", (event) => waiting && event.preventDefault());
