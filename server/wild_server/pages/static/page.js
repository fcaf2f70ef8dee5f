// On every page: htmx speaks JSON to the API, live parts are swapped without disturbing the reader, and keys press buttons.
import { $, $$, toast } from "./tools.js";

htmx.defineExtension("json", {
  onEvent(name, event) {
    if (name === "htmx:configRequest") event.detail.headers["Content-Type"] = "application/json";
  },
  encodeParameters(xhr, parameters, source) {
    const body = Object.fromEntries(parameters);
    for (const field of source.elements ?? []) {
      if (field.type === "checkbox") body[field.name] = field.checked;
      else if (field.type === "number") body[field.name] = field.value === "" ? null : field.valueAsNumber;
    }
    return JSON.stringify(body);
  },
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.target.id === "live" && document.hidden) event.preventDefault();
});

document.addEventListener("htmx:afterRequest", ({ detail: { requestConfig, xhr, successful } }) => {
  const source = requestConfig.elt;
  if (source.id === "live") return ($("#offline").hidden = xhr.status > 0);
  const reply = xhr.getResponseHeader("Content-Type") === "application/json" && xhr.response ? JSON.parse(xhr.response) : {};
  if (!successful) return toast(reply.reason ?? "the coordinator did not answer; try again", true);
  const { next, done, reveal } = source.dataset;
  if (next) return location.assign(next);
  if (done) toast(done);
  if (reveal) {
    $(`#${reveal} output`).textContent = reply[reveal];
    $(`#${reveal}`).hidden = false;
  }
  htmx.trigger(document.body, "changed");
});

const FOCUSABLE = "a, button, input, [tabindex]";
const shown = new Map();
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const { target, fragment } = detail;
  const markup = (fragment.firstElementChild ?? fragment).outerHTML;
  const edited = $$("input", target).some((input) => input === document.activeElement);
  detail.shouldSwap = !edited && !target.querySelector(".htmx-request") && markup !== (shown.get(target.id) ?? target.outerHTML);
  if (!detail.shouldSwap) return;
  shown.set(target.id, markup);
  const place = $$(FOCUSABLE, target).indexOf(document.activeElement);
  if (place >= 0) queueMicrotask(() => $$(FOCUSABLE, $(`#${target.id}`))[place]?.focus({ preventScroll: true }));
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=range], [type=radio], [type=checkbox]), select");
  const chord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (typing || chord || $("dialog[open]")) return;
  const control = $$("[data-key]").find((candidate) => candidate.dataset.key === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  control.click();
});

addEventListener("unhandledrejection", (event) => {
  if (event.reason?.name !== "Refusal") return;
  event.preventDefault();
  toast(event.reason.message, true);
});

for (const place of $$("[data-origin]")) place.textContent = location.origin;
for (const note of $$("[data-if-local]")) note.hidden = !/^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
