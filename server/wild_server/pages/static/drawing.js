// The labels of one video: every change can be undone, and is saved at once.
import { $, api, patiently, toast } from "./tools.js";

export class Drawing {
  #history = [];
  #unsaved = false;
  #saving = null;

  constructor(entry, onChange) {
    Object.assign(this, { entry, onChange, now: entry.drawing, kept: entry.drawing });
    addEventListener("beforeunload", (event) => this.#saving && event.preventDefault());
  }

  change(parts) {
    this.#history.push(this.now);
    this.#become({ ...this.now, ...parts });
  }

  undo() {
    if (this.#history.length) this.#become(this.#history.pop());
  }

  boxesAt(frame) {
    return this.now.boxes.filter((item) => item.frame === frame);
  }

  /** Lays a stretch over the others. An empty one takes the boxes in it away; `null` only clears. */
  mark(start_frame, end_frame, present) {
    const stretches = this.now.stretches
      .flatMap((old) => [
        { ...old, end_frame: Math.min(old.end_frame, start_frame - 1) },
        { ...old, start_frame: Math.max(old.start_frame, end_frame + 1) },
      ])
      .filter((piece) => piece.start_frame <= piece.end_frame);
    if (present !== null) stretches.push({ start_frame, end_frame, present });
    const boxes = this.now.boxes.filter(({ frame }) => present !== false || frame < start_frame || frame > end_frame);
    this.change({ stretches, boxes });
  }

  /** Resolves once the coordinator has everything. */
  saved() {
    return this.#saving;
  }

  #become(drawing) {
    this.now = drawing;
    this.#unsaved = true;
    this.#saving ??= this.#save().finally(() => (this.#saving = null));
    this.onChange();
  }

  async #save() {
    $("#saved").textContent = "Saving…";
    try {
      while (this.#unsaved) {
        this.#unsaved = false;
        const body = { drawing: this.now, revision: this.entry.revision };
        this.entry = await patiently(() => api("PUT", `/library/${this.entry.id}/drawing`, body));
        this.kept = body.drawing;
      }
      $("#saved").textContent = "Saved";
    } catch (error) {
      toast(error.message, true);
      $("#saved").textContent = "The last change was not saved";
      this.now = this.kept;
      this.onChange();
    }
  }
}
