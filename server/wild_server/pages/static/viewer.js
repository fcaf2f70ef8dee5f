// Steps through a video by the analysis' frame numbers. The coordinator decodes, so every format that it reads works.
import { $, pause, shape } from "./tools.js";

const BLOCK = 32; // frames decoded together: each block is reached anew from its keyframe
const SIDE = 1280;
const TRAIL = 60;

/** The frame that the page's address names, if any. */
export function askedFrame() {
  const frame = parseInt(new URLSearchParams(location.search).get("frame"));
  return Number.isNaN(frame) ? null : frame;
}

export class Viewer {
  /** The frame on the screen. What is drawn or judged belongs to it, never to one that is still on its way. */
  frame = 0;
  /** The address of the heat map of some frames. */
  heatMaps = new Map();
  #wanted = 0;
  #prepared = null;
  #loading = null;
  #playing = null;

  constructor(video, onFrame) {
    Object.assign(this, { video, onFrame, rate: video.duration_s ? video.frames / video.duration_s : 25 });
    $("#slider").oninput = ({ target }) => this.go(target.valueAsNumber);
    $("#number").onchange = ({ target }) => this.go(target.valueAsNumber || 0);
    $("#number").onkeydown = ({ key, target }) => key === "Enter" && target.blur();
    $("#back").onclick = () => this.step(-1);
    $("#forward").onclick = () => this.step(1);
    $("#play").onclick = () => this.toggle();
    document.addEventListener("keydown", (event) => {
      if (event.target.matches("input:not([type=range]), select, video") || event.altKey || event.metaKey) return;
      const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (way) this.step(way * (event.shiftKey ? Math.ceil(this.rate) : 1));
      else if (event.key === " " && !event.target.matches("button, summary, a")) this.toggle();
      else return;
      event.preventDefault();
    });
  }

  address(frame, side = SIDE, around = 1) {
    return `/web/videos/${this.video.sha256}/frames/${frame}?side=${side}&around=${around}`;
  }

  step(frames) {
    if (frames === 1) this.#prepare(this.#wanted + BLOCK / 2);
    return this.go(this.#wanted + frames, Math.abs(frames) === 1 ? BLOCK : 1);
  }

  go(frame, around = 1) {
    this.#play(null);
    return this.#show(frame, around);
  }

  async toggle() {
    const turn = this.#play(this.#playing ? null : Symbol()); // a loop that was paused never runs beside a new one
    if (!turn) return;
    if (this.frame === this.video.frames - 1) await this.#show(0, BLOCK);
    while (this.#playing === turn && this.frame < this.video.frames - 1) {
      this.#prepare(this.frame + BLOCK);
      await Promise.all([this.#show(this.frame + 1, BLOCK), pause(1000 / this.rate)]);
    }
    if (this.#playing === turn) this.#play(null);
  }

  /** Has the block that holds `frame` decoded while this one is still being looked at. */
  #prepare(frame) {
    const first = frame - (frame % BLOCK);
    if (first <= this.#wanted || first === this.#prepared || first >= this.video.frames) return;
    new Image().src = this.address((this.#prepared = first), SIDE, BLOCK);
  }

  #play(turn) {
    $("#play").textContent = turn ? "Pause" : "Play";
    return (this.#playing = turn);
  }

  /** One request at a time: while one is out, only the newest wish is kept. */
  #show(frame, around) {
    this.#wanted = $("#slider").value = Math.max(0, Math.min(this.video.frames - 1, Math.round(frame)));
    return (this.#loading ??= this.#load(around).finally(() => (this.#loading = null)));
  }

  async #load(around) {
    do {
      const frame = this.#wanted;
      const picture = Object.assign(new Image(), { src: this.address(frame, SIDE, around) });
      const readable = await picture.decode().then(() => true, () => false);
      if (readable) $("#frame").setAttribute("href", picture.src);
      else $("#frame").removeAttribute("href");
      $("#unreadable").hidden = readable;
      this.frame = $("#picture").dataset.frame = frame;
      if (document.activeElement !== $("#number")) $("#number").value = frame;
      this.onFrame();
    } while (this.frame !== this.#wanted);
  }

  /** Lays the heat map, masks, the nest, the track so far and boxes over the picture. */
  draw({ masks, nest, track, boxes = [] }) {
    const rectangle = (kind, [x, y, width, height]) => shape("rect", { class: kind, x, y, width, height });
    if (this.heatMaps.has(this.frame)) $("#heat").setAttribute("href", this.heatMaps.get(this.frame));
    else $("#heat").removeAttribute("href");
    const shapes = masks.map((mask) => rectangle("mask", mask));
    if (nest) shapes.push(rectangle("nest", nest));
    if (track?.has(this.frame)) {
      const points = [];
      for (let frame = this.frame; track.has(frame) && points.length < TRAIL; frame--) {
        const [x, y, w, h] = track.get(frame).box;
        points.push([x + w / 2, y + h / 2]);
      }
      shapes.push(shape("polyline", { class: "tracked", points: points.join(" ") }), rectangle("tracked", track.get(this.frame).box));
    }
    $("#shapes").replaceChildren(...shapes, ...boxes.map(([kind, box]) => rectangle(kind, box)));
  }
}
