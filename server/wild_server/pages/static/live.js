// Keeps the page current: fetches it again, and swaps in the sections that differ.
const EVERY_MS = 1500;

async function refresh() {
  const pulse = document.getElementById("pulse");
  try {
    const response = await fetch(location.href);
    if (response.redirected) return location.assign(response.url);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    const main = document.querySelector("main");
    if (fresh.children.length !== main.children.length) main.replaceWith(fresh);
    else [...fresh.children].forEach((section, place) => swap(main.children[place], section));
    Object.assign(pulse, { textContent: "live", className: "badge online" });
  } catch {
    Object.assign(pulse, { textContent: "no connection", className: "badge failed" });
  }
}

function swap(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const { scrollLeft } = shown;
  const focused = shown.contains(document.activeElement) && document.activeElement.getAttribute("href");
  shown.replaceWith(fresh);
  fresh.scrollLeft = scrollLeft;
  if (focused) fresh.querySelector(`a[href="${focused}"]`)?.focus({ preventScroll: true });
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, EVERY_MS);
}

setTimeout(keepFresh, EVERY_MS);
