// Sends files in parts, and goes on from what the coordinator has after any break.
import { $, $$, api, counted, element, facts, number, patiently, Refusal } from "./tools.js";

const LEAST_PART = 256 << 10;
const MOST_PART = 32 << 20;
const SLOW_MS = 700;
const REFRESH_MS = 15000; // each refresh has the coordinator decode a page of pictures
const HIDDEN = /(^|\/)(\.|(\$RECYCLE\.BIN|@eaDir)\/)/i;
const tally = { waiting: 0, added: 0, known: 0, failed: 0, skipped: 0 };
const lines = [Promise.resolve(), Promise.resolve()]; // one file travels while another is indexed
const pending = new Set();
let part = 4 * LEAST_PART;
let refreshed = 0;

const keyOf = (file, name) => `${file.size} ${file.lastModified} ${name}`;

function send(file, name, shelf, onProgress) {
  const key = keyOf(file, name);
  return patiently(async () => {
    // To `fetch`, a card that was pulled out looks like a coordinator that is away.
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Refusal("the file can no longer be read; choose it again", 400);
    });
    let state = await api("GET", `/files/unhashed/part?${new URLSearchParams({ key })}`);
    while (!state.entry) {
      const offset = state.received;
      const query = new URLSearchParams({ key, name, shelf, offset, size: file.size });
      const began = performance.now();
      state = await api("PUT", `/files/unhashed/part?${query}`, file.slice(offset, offset + part));
      onProgress(state.received);
      // About a second a part, so that progress shows on a slow line and requests are few on a fast one.
      const perSecond = (1000 * (state.received - offset)) / (performance.now() - began);
      part = Math.round(Math.max(LEAST_PART, Math.min(MOST_PART, perSecond)));
    }
    return state.entry;
  });
}

function count(outcome, step = 1) {
  tally[outcome] += step;
  const { waiting, added, known, failed, skipped } = tally;
  $("#tally").textContent = [
    waiting && `${counted(waiting, "file")} to go.`,
    added && `${counted(added, "file")} in your library.`,
    known && `${counted(known, "file")} there under another name.`,
    failed && `${counted(failed, "file")} failed.`,
    skipped && `${counted(skipped, "file")} passed over as not footage.`,
  ].filter(Boolean).join(" ");
}

/** A file is listed only while it is slow, or if there is something to say of it. */
async function upload(file, name, shelf) {
  const bar = element("progress", { max: file.size || 1, value: 0 });
  const word = element("span", { className: "quiet" }, "sending");
  const item = element("li", {}, element("div", { className: "row spread" }, name, word), bar);
  const list = () => $("#uploads").prepend(item);
  const slow = setTimeout(list, SLOW_MS);
  try {
    const entry = await send(file, name, shelf, (sent) => {
      bar.value = sent;
      word.textContent = `${number(Math.round(sent / 1e6))} of ${number(Math.round(file.size / 1e6))} MB`;
    });
    word.textContent = entry.name === name ? "" : `in your library as ${entry.name}`;
    count(entry.name === name ? "added" : "known");
  } catch (error) {
    Object.assign(word, { className: "note", textContent: error.message });
    count("failed");
  }
  clearTimeout(slow);
  bar.remove();
  if (word.textContent) list();
  else item.remove();
  pending.delete(keyOf(file, name));
  count("waiting", -1);
  if (tally.waiting && performance.now() < refreshed + REFRESH_MS) return;
  refreshed = performance.now();
  htmx.trigger(document.body, "changed");
}

/** As for `wild detect`, a file in a folder needs the ending of footage, and one that is chosen itself does not. */
function enqueue(file, name, shelf) {
  const footage = !HIDDEN.test(name) && facts.endings.some((ending) => name.toLowerCase().endsWith(ending));
  if (name.includes("/") && !footage) return count("skipped");
  if (pending.has(keyOf(file, name))) return;
  pending.add(keyOf(file, name));
  if (!tally.waiting) refreshed = performance.now();
  count("waiting");
  lines.push(lines.shift().then(() => upload(file, name, shelf)));
}

async function enqueueDropped(entry) {
  if (entry.isFile) return entry.file((file) => enqueue(file, entry.fullPath.slice(1), "video"), () => count("failed"));
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((resolve) => reader.readEntries(resolve))).length; ) batch.forEach(enqueueDropped);
}

for (const input of $$("input[type=file]")) {
  input.addEventListener("change", () => {
    for (const file of input.files) enqueue(file, file.webkitRelativePath || file.name, input.dataset.shelf);
    input.value = "";
    $("#drop").scrollIntoView({ block: "nearest" });
  });
}
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("ready", name === "dragover");
    if (name === "drop") [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean).forEach(enqueueDropped);
  });
}
addEventListener("beforeunload", (event) => tally.waiting && event.preventDefault());
