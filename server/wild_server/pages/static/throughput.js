// The dashboard's chart, redrawn whenever its figures are fetched again.
import { plot } from "./plot.js";
import { $ } from "./tools.js";

const MINUTES = 15;
const across = { incrs: [1, 3, 5, 10], values: (_, ticks) => ticks.map((tick) => (tick ? `${-tick} min ago` : "now")), space: 80 };
const chart = plot($("#throughput"), { tint: "good", across, cursor: { show: false } });

function draw() {
  const rates = $("#figures").dataset.rates.split(",").map(Number);
  chart.setData([rates.map((_, step) => ((step + 1 - rates.length) * MINUTES) / rates.length), rates]);
}

draw();
document.addEventListener("htmx:afterRequest", draw);
