// Blind review: a random frame, the person's answer, and each nest's error rate so far.
import { $, $$, api, element, facts } from "./tools.js";

const percent = (share) => (100 * share).toFixed(1);
let sample;

async function showRates() {
  const rows = (await api("GET", `/jobs/${facts.job}/error-rates`)).map(({ nest, checked, wrong, rate, low, high }) => {
    const interval = element("div", { className: "quiet small" }, `${percent(low)}–${percent(high)}%`);
    const estimate = element("td", { className: "n" }, ...(checked ? [element("b", {}, `${percent(rate)}%`), interval] : ["–"]));
    return element("tr", {}, element("th", { scope: "row" }, nest), element("td", { className: "n" }, `${wrong} of ${checked}`), estimate);
  });
  $("#rates").replaceChildren(...rows);
}

async function next() {
  try {
    sample = await api("GET", `/jobs/${facts.job}/sample`);
    $("#sample").src = `/web/videos/${sample.sha256}/frames/${sample.frame}`;
    await $("#sample").decode();
    $("#sample").hidden = $("#answers").disabled = false;
  } catch (error) {
    $("#sample").hidden = true;
    Object.assign($("#unreadable"), { hidden: false, textContent: error.message });
  }
}

for (const button of $$("[data-state]")) {
  button.onclick = async () => {
    $("#answers").disabled = true;
    try {
      await api("POST", `/reviews/${sample.video}/checks`, { frame: sample.frame, state: button.dataset.state });
    } finally {
      await Promise.all([next(), showRates()]);
    }
  };
}

next();
showRates();
