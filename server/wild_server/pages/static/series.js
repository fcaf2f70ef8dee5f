// The red-pixel chart, with the bouts in a band above it. Zooming fetches the detail of what is in view.
import { colour, plot } from "./plot.js";
import { api, clock, number } from "./tools.js";

const TINTS = { on: "good", off: "sand", unknown: "idle" };
const BAND = 24;
const STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const STEPS_FRAMES = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((step) => [step, 2 * step, 5 * step]);

function interpolate(from, to, value) {
  let [low, high] = [0, from.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (from[middle] <= value) low = middle;
    else high = middle;
  }
  return to[low] + (high > low ? ((value - from[low]) * (to[high] - to[low])) / (from[high] - from[low] || 1) : 0);
}

export class SeriesChart {
  #whole = null;
  #part = null;
  #view = null;
  #marked = { bouts: [], chosen: null, frame: 0 };

  constructor(container, video, onPick) {
    this.video = video;
    const values = (chart, ticks, axis, space, step) => ticks.map((tick) => clock(tick, step < 1 ? 1 : 0));
    const frames = { incrs: STEPS_FRAMES, space: 90, values: (_, ticks) => ticks.map((tick) => `frame ${number(tick)}`) };
    this.chart = plot(container, {
      tint: "red",
      across: video.duration_s === null ? frames : { incrs: STEPS_S, values },
      padding: [BAND + 10, video.duration_s === null ? 40 : 18, 0, 0],
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 6 }, bind: { dblclick: () => () => this.zoom(null) } },
      hooks: { draw: [() => this.#drawBouts()], setSelect: [() => this.#zoomToSelection()] },
    });
    let pressedAt;
    container.addEventListener("pointerdown", (event) => (pressedAt = event.clientX));
    container.addEventListener("pointerup", (event) => {
      if (!this.#whole || Math.abs(event.clientX - pressedAt) >= 6) return;
      onPick(this.frameAt(this.chart.posToVal(event.clientX - this.chart.over.getBoundingClientRect().left, "x")));
    });
  }

  async load() {
    this.#whole = await this.#points("");
    await this.zoom(this.#view);
  }

  /** Footage that has no times is charted by frame. */
  async #points(query) {
    const { frames, seconds, red } = await api("GET", `/reviews/${this.video.id}/chart${query}`);
    return { frames, across: this.video.duration_s === null ? frames : seconds, red };
  }

  placeOf(frame) {
    return this.#convert("frames", "across", frame);
  }

  frameAt(place) {
    return Math.round(this.#convert("across", "frames", place));
  }

  #convert(from, to, value) {
    const inPart = this.#part && this.#part[from][0] <= value && value <= this.#part[from].at(-1);
    const points = inPart ? this.#part : this.#whole;
    return points ? interpolate(points[from], points[to], value) : 0;
  }

  /** `view` is a first and a last frame, or null for all. */
  async zoom(view) {
    const last = this.video.frames - 1;
    if (view) view = [Math.max(0, Math.floor(view[0])), Math.min(last, Math.ceil(view[1]))];
    if (view && view[1] - view[0] < 4) return;
    this.#view = view = view && view[1] - view[0] < last ? view : null;
    const part = view ? await this.#points(`?start=${view[0]}&end=${view[1]}`) : this.#whole;
    if (view !== this.#view || !part) return;
    this.#part = part;
    this.chart.setData([part.across, part.red]);
  }

  scale(factor) {
    const [start, end] = this.#view ?? [0, this.video.frames - 1];
    const half = ((end - start) * factor) / 2;
    const middle = Math.max(half, Math.min(this.video.frames - 1 - half, this.#marked.frame));
    return this.zoom([middle - half, middle + half]);
  }

  mark(bouts, chosen, frame) {
    this.#marked = { bouts, chosen, frame };
    if (this.#view && (frame < this.#view[0] || frame > this.#view[1])) this.scale(1);
    if (this.#part) this.chart.redraw(false);
  }

  #zoomToSelection() {
    const { left, width } = this.chart.select;
    if (!width) return;
    this.zoom([left, left + width].map((x) => this.frameAt(this.chart.posToVal(x, "x"))));
    this.chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }

  #drawBouts() {
    if (!this.#part) return;
    const { ctx, bbox } = this.chart;
    const { bouts, chosen, frame } = this.#marked;
    const px = uPlot.pxRatio;
    const x = (at) => Math.max(bbox.left, Math.min(bbox.left + bbox.width, this.chart.valToPos(this.placeOf(at), "x", true)));
    const tints = Object.fromEntries(Object.entries(TINTS).map(([state, name]) => [state, colour(name)]));
    const inks = { on: colour("card"), off: "#1b2529", unknown: colour("ink") };
    ctx.save();
    Object.assign(ctx, { font: `600 ${12 * px}px system-ui, "Liberation Sans", sans-serif`, textAlign: "center", textBaseline: "middle" });
    for (const bout of bouts) {
      const [left, right] = [x(bout.start_frame), x(bout.end_frame + 1)];
      if (right <= left) continue;
      ctx.fillStyle = tints[bout.state];
      ctx.fillRect(left, 0, Math.max(right - left - px, px), BAND * px);
      if (right - left < 14 * px) continue;
      const words = [`${bout.reviewer ? "✓ " : ""}${bout.behaviour}`, bout.reviewer ? "✓" : ""];
      ctx.fillStyle = inks[bout.state];
      ctx.fillText(words.find((text) => ctx.measureText(text).width < right - left - 4 * px) ?? "", (left + right) / 2, (BAND / 2 + 0.5) * px);
    }
    const bottom = bbox.top + bbox.height;
    if (chosen) {
      ctx.fillStyle = `${colour("good")}22`;
      ctx.fillRect(x(chosen.start_frame), BAND * px, x(chosen.end_frame + 1) - x(chosen.start_frame), bottom - BAND * px);
    }
    ctx.fillStyle = colour("ink");
    ctx.fillRect(x(frame) - px, BAND * px, 2 * px, bottom - BAND * px);
    ctx.restore();
  }
}
