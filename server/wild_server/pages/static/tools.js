// What the pages' scripts share. Text only ever enters the document as text.
export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const facts = JSON.parse($("#facts")?.textContent ?? "{}");
export const number = (value) => value.toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function clock(seconds, decimals = 0) {
  const steps = Math.round(seconds * 10 ** decimals);
  const whole = Math.floor(steps / 10 ** decimals);
  const two = (value) => String(value).padStart(2, "0");
  const minutes = whole >= 3600 ? `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60) % 60)}` : Math.floor(whole / 60);
  return `${minutes}:${two(whole % 60)}${decimals ? "." + String(steps % 10 ** decimals).padStart(decimals, "0") : ""}`;
}

let toastTimer;
export function toast(text, trouble = false) {
  Object.assign($("#toast"), { textContent: text, className: trouble ? "trouble" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), trouble ? 10000 : 3500);
}

/** A failure with a cause and a remedy. One that nothing catches is shown as a toast. Status 0 is no answer. */
export class Refusal extends Error {
  name = "Refusal";
  constructor(reason, status) {
    super(reason);
    this.status = status;
  }
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export async function request(method, path, body) {
  const json = body !== undefined && !(body instanceof Blob);
  const headers = json ? { "Content-Type": "application/json" } : {};
  const response = await fetch(`/web${path}`, { method, headers, body: json ? JSON.stringify(body) : body }).catch(() => {
    throw new Refusal("the coordinator did not answer; check the connection", 0);
  });
  if (response.ok) return response;
  const { reason } = await response.json().catch(() => ({}));
  throw new Refusal(reason ?? `the coordinator answered ${response.status}; try again`, response.status);
}

export async function api(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

/** Repeats `attempt` for as long as the coordinator is only away. */
export async function patiently(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!error.passing) throw error;
      await pause(3000);
    }
  }
}

export const nextNews = (job, seconds) => patiently(() => api("GET", `/jobs/${job.id}?revision=${job.revision}&wait_s=${seconds}`));

export async function whileDisabled(control, work) {
  control.disabled = true;
  try {
    return await work();
  } finally {
    control.disabled = false;
  }
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(new FormData(form), event.submitter);
  });
}
