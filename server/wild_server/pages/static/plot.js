// A uPlot chart in the page's colours, which follows its container's width.
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function plot(container, { tint, across, headroom = 1.1, ...options }) {
  const size = () => ({ width: container.clientWidth, height: container.clientHeight });
  const axis = { stroke: () => colour("quiet"), font: "12px system-ui, 'Liberation Sans', sans-serif", ticks: { show: false } };
  const chart = new uPlot(
    {
      ...size(),
      legend: { show: false },
      padding: [8, 18, 0, 0],
      scales: { x: { time: false }, y: { range: (_, low, high) => [0, (high || 1) * headroom] } },
      axes: [
        { ...axis, size: 26, space: 70, grid: { show: false }, ...across },
        { ...axis, size: 48, grid: { stroke: () => colour("line"), width: 1 }, values: (_, ticks) => ticks.map(compact.format) },
      ],
      series: [{}, { stroke: () => colour(tint), fill: () => `${colour(tint)}22`, width: 1.5, points: { show: false } }],
      ...options,
    },
    [[], []],
    container,
  );
  new ResizeObserver(() => chart.setSize(size())).observe(container);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw());
  return chart;
}
