// The labelling page: drawing, marking stretches, and keeping the boxes that the tracker proposes.
import { Drawing } from "./drawing.js";
import { finish, orderOn } from "./orders.js";
import { $, $$, api, counted, element, facts, number, onSubmit, shape, toast, whileDisabled } from "./tools.js";
import { propose, readTrack } from "./tracks.js";
import { offerTraining } from "./training.js";
import { askedFrame, Viewer } from "./viewer.js";

const REACH = 300; // frames tracked either side of a box
const HINTS = {
  box: "Drag a tight box around every animal in a frame. About ten frames will do.",
  mask: "Drag over what the scan should ignore, such as a burnt-in clock.",
  nest: "Drag around the nest, to tell sitting on it from standing by.",
};

const video = facts.entry;
const viewer = new Viewer(video, draw);
const drawing = new Drawing(video, relabelled);
const tool = () => $("[name=tool]:checked").value;
let dragged = null;
let from = null;
let track = null;
let proposals = [];

const range = () => [Math.min(from ?? viewer.frame, viewer.frame), Math.max(from ?? viewer.frame, viewer.frame)];

function draw() {
  const { boxes, stretches, masks, nest } = drawing.now;
  const here = drawing.boxesAt(viewer.frame);
  viewer.draw({ masks, nest, track, boxes: [...here.map(({ box }) => ["box", box]), ...(dragged ? [[tool(), dragged]] : [])] });

  const band = (kind, start, end) => shape("rect", { class: kind, x: start, width: end + 1 - start, height: 1 });
  const tick = (kind, frame, y1) => shape("line", { class: kind, x1: frame + 0.5, x2: frame + 0.5, y1, y2: 1 });
  $("#timeline").replaceChildren(
    ...stretches.map((s) => band(s.present ? "present" : "absent", s.start_frame, s.end_frame)),
    ...(from === null ? [] : [band("chosen", ...range())]),
    ...proposals.map(({ frame }) => tick("proposed", frame, 0.75)),
    ...boxes.map(({ frame }) => tick("box", frame, 0.45)),
    tick("now", viewer.frame, 0),
  );

  const chip = (name, parts) =>
    element("li", {}, element("button", { className: "small", ariaLabel: `Remove ${name}`, onclick: () => drawing.change(parts) }, `${name} ×`));
  const without = (items, gone) => items.filter((item) => item !== gone);
  $("#drawn").replaceChildren(
    ...here.map((item, place) => chip(`box ${place + 1}`, { boxes: without(boxes, item) })),
    ...masks.map((mask, place) => chip(`mask ${place + 1}`, { masks: without(masks, mask) })),
    ...(nest ? [chip("nest", { nest: null })] : []),
  );
  const empty = stretches.reduce((sum, s) => sum + (s.present === false ? s.end_frame + 1 - s.start_frame : 0), 0);
  $("#tally").textContent = `Boxes: ${number(boxes.length)}. Empty frames: ${number(empty)}. Corrections from review count too.`;
  $("#range").textContent = from === null ? "or mark only this frame" : `frames ${range().map(number).join("–")}`;
  $("#hint").textContent = HINTS[tool()];
  Object.assign($("#accept"), { hidden: !proposals.length, textContent: `Keep ${counted(proposals.length, "proposed box", "proposed boxes")}` });
}

function relabelled() {
  const fitted = ({ frame, box: [x, y, w, h] }) => ({ frame, box: rectangle(x, y, x + w, y + h) });
  proposals = track ? propose(track, drawing.now).map(fitted).filter(({ box }) => isVisible(box)) : [];
  draw();
}

/** A rectangle from two corners, in whole pixels and inside the picture. */
function rectangle(x1, y1, x2, y2) {
  const [left, right] = [x1, x2].map((x) => Math.round(Math.max(0, Math.min(video.width, x)))).sort((a, b) => a - b);
  const [top, bottom] = [y1, y2].map((y) => Math.round(Math.max(0, Math.min(video.height, y)))).sort((a, b) => a - b);
  return [left, top, right - left, bottom - top];
}

const isVisible = ([, , w, h]) => Math.min(w, h) >= 4;

function add(box) {
  if (!isVisible(box)) return draw();
  const { boxes, masks } = drawing.now;
  drawing.change({ box: { boxes: [...boxes, { frame: viewer.frame, box }] }, mask: { masks: [...masks, box] }, nest: { nest: box } }[tool()]);
}

function pointIn(svg, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  return [x, y];
}

$("#picture").onpointerdown = (down) => {
  if (down.button) return;
  const picture = down.currentTarget;
  const corner = pointIn(picture, down);
  viewer.go(viewer.frame);
  picture.setPointerCapture(down.pointerId);
  picture.onpointermove = (move) => {
    dragged = rectangle(...corner, ...pointIn(picture, move));
    draw();
  };
  picture.onpointerup = picture.onpointercancel = (end) => {
    dragged = picture.onpointermove = picture.onpointerup = picture.onpointercancel = null;
    if (end.type === "pointerup") add(rectangle(...corner, ...pointIn(picture, end)));
    else draw();
  };
};

onSubmit($("#typed"), (fields) => {
  const [x, y, w, h] = [..."xywh"].map((name) => Number(fields.get(name)));
  const box = rectangle(x, y, x + w, y + h);
  if (isVisible(box)) add(box);
  else toast("the rectangle is under 4 pixels wide or outside the picture; check its numbers", true);
});

$("#timeline").onclick = (event) => viewer.go(Math.floor(pointIn($("#timeline"), event)[0]));
$("#undo").onclick = () => drawing.undo();
$("#next-box").onclick = () => {
  const frames = [...drawing.now.boxes, ...proposals].map(({ frame }) => frame).sort((a, b) => a - b);
  if (frames.length) viewer.go(frames.find((frame) => frame > viewer.frame) ?? frames[0]);
};
$("#from").onclick = () => {
  from = from === viewer.frame ? null : viewer.frame;
  draw();
};
for (const button of $$("[data-present]")) {
  button.onclick = () => {
    const [start, end] = range();
    from = null;
    drawing.mark(start, end, JSON.parse(button.dataset.present));
  };
}
for (const input of $$("[name=tool]")) input.onchange = draw;

async function follow(job) {
  track = await readTrack(await finish(job, $("#tracking"), "Tracking"));
  Object.assign($("#track-files"), { href: `/jobs/${job.id}`, hidden: false });
  relabelled();
}

$("#track").onclick = () =>
  whileDisabled($("#track"), async () => {
    const { frame, box } = drawing.boxesAt(viewer.frame).at(-1) ?? {};
    if (!box) return toast("draw a box around the animal in this frame first", true);
    const reach = $("#whole").checked ? {} : { first: Math.max(frame - REACH, 0), last: frame + REACH };
    await follow(await orderOn(video, `from frame ${frame}`, { kind: "track", settings: { box, frame, ...reach } }));
    toast(proposals.length ? "Check the proposed boxes with Next, then keep them." : "The tracker has no box to add.");
  });
$("#accept").onclick = () => drawing.change({ boxes: [...drawing.now.boxes, ...proposals] });

viewer.go(askedFrame() ?? 0);
offerTraining(video, viewer, drawing);
if (facts.track) api("GET", `/jobs/${facts.track}`).then(follow);
