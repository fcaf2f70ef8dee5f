// Steps through a video by the analysis' frame numbers. The coordinator decodes, so every format that it reads works.
import { $, pause, request, shape } from "./tools.js";

const BLOCK = 16;
const TRAIL = 60;

export class Viewer {
  /** The frame on the screen. What is drawn or judged belongs to it, never to one that is still on its way. */
  frame = 0;
  #wanted = 0;
  #loading = null;
  #playing = false;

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

  address(frame, side = 1280, around = 1) {
    return `/web/videos/${this.video.sha256}/frames/${frame}?side=${side}&around=${around}`;
  }

  step(frames) {
    return this.go(this.#wanted + frames, Math.abs(frames) === 1 ? BLOCK : 1);
  }

  go(frame, around = 1) {
    this.#playing = false;
    return this.#show(frame, around);
  }

  async toggle() {
    if (!(this.#playing = !this.#playing)) return;
    $("#play").textContent = "Pause";
    if (this.frame === this.video.frames - 1) await this.#show(0, BLOCK);
    for (let asked; this.#playing && this.frame < this.video.frames - 1; ) {
      const ahead = this.frame - (this.frame % BLOCK) + BLOCK; // decoded while this block plays
      if (ahead !== asked && ahead < this.video.frames) new Image().src = this.address((asked = ahead), 1280, BLOCK);
      await Promise.all([this.#show(this.frame + 1, BLOCK), pause(1000 / this.rate)]);
    }
    this.#playing = false;
    $("#play").textContent = "Play";
  }

  /** One request at a time: while one is out, only the newest wish is kept. */
  #show(frame, around) {
    this.#wanted = $("#slider").value = Math.max(0, Math.min(this.video.frames - 1, Math.round(frame)));
    return (this.#loading ??= this.#load(around).finally(() => (this.#loading = null)));
  }

  async #load(around) {
    do {
      const frame = this.#wanted;
      const picture = Object.assign(new Image(), { src: this.address(frame, 1280, around) });
      const readable = await picture.decode().then(() => true, () => false);
      if (readable) $("#frame").setAttribute("href", picture.src);
      else $("#frame").removeAttribute("href");
      $("#unreadable").hidden = readable;
      this.frame = $("#picture").dataset.frame = frame;
      if (document.activeElement !== $("#number")) $("#number").value = frame;
      this.onFrame();
    } while (this.frame !== this.#wanted);
  }

  /** Lays masks, the nest, the track so far and boxes over the picture. */
  draw({ masks, nest, track, boxes = [] }) {
    const rectangle = (kind, [x, y, width, height]) => shape("rect", { class: kind, x, y, width, height });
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

/** The boxes of a finished track job, by frame. */
export async function readTrack(job) {
  const table = await (await request("GET", `/jobs/${job.id}/files/track.csv`)).text();
  const rows = table.trim().split("\n").slice(1).map((row) => row.split(","));
  const found = rows.filter((row) => row[2]).map((row) => row.map(Number));
  return new Map(found.map(([frame, , x, y, w, h, confidence]) => [frame, { box: [x, y, w, h], confidence }]));
}
