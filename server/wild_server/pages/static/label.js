// The labelling page: draw, let the tracker propose more, train, look at the heat map, and refine.
import { Drawing } from "./drawing.js";
import { $, $$, api, element, facts, finish, number, onSubmit, place, shape, toast, whileDisabled } from "./tools.js";
import { readTrack, Viewer } from "./viewer.js";

const REACH = 300; // frames tracked either side of a box
const PROPOSALS = 10;
const CONFIDENT = 0.6;
const HINTS = {
  box: "Drag a tight box around every animal in a frame. About ten frames will do.",
  mask: "Drag over what the scan should ignore, such as a burnt-in clock.",
  nest: "Drag around the nest, to tell sitting on it from standing by.",
};

const video = facts.entry;
const footage = { name: video.name, sha256: video.sha256 };
const viewer = new Viewer(video, draw);
const drawing = new Drawing(video, draw);
const heatMaps = new Map();
const models = $("[name=start]");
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
  if (heatMaps.has(viewer.frame)) $("#heat").setAttribute("href", heatMaps.get(viewer.frame));
  else $("#heat").removeAttribute("href");

  const band = (kind, start, end) => shape("rect", { class: kind, x: start, width: end + 1 - start, height: 1 });
  const tick = (kind, frame, y1) => shape("line", { class: kind, x1: frame + 0.5, x2: frame + 0.5, y1, y2: 1 });
  $("#timeline").replaceChildren(
    ...stretches.map((s) => band(s.present ? "present" : "absent", s.start_frame, s.end_frame)),
    ...(from === null ? [] : [band("chosen", ...range())]),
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
  $("#train").textContent = models.value ? "Refine" : "Train";
  Object.assign($("#accept"), { hidden: !proposals.length, textContent: `Keep ${proposals.length} of its boxes` });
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
  const frames = drawing.now.boxes.map(({ frame }) => frame).sort((a, b) => a - b);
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
for (const input of [...$$("[name=tool]"), models]) input.onchange = draw;

/** The tracker's surest box in each of some equal parts of its track, on frames that have no label against it. */
function propose() {
  const emptied = (frame) => drawing.now.stretches.some((s) => s.present === false && s.start_frame <= frame && frame <= s.end_frame);
  const sure = [...track]
    .map(([frame, { box: [x, y, w, h], confidence }]) => ({ frame, confidence, box: rectangle(x, y, x + w, y + h) }))
    .filter(({ frame, confidence, box }) => confidence >= CONFIDENT && isVisible(box) && !emptied(frame) && !drawing.boxesAt(frame).length);
  const size = Math.ceil(sure.length / PROPOSALS);
  const best = [];
  sure.forEach((item, place) => {
    const part = Math.floor(place / size);
    if (!best[part] || item.confidence > best[part].confidence) best[part] = item;
  });
  return best.map(({ frame, box }) => ({ frame, box }));
}

async function follow(job) {
  track = await readTrack(await finish(job, $("#tracking"), "Tracking"));
  draw();
}

$("#track").onclick = ({ currentTarget }) =>
  whileDisabled(currentTarget, async () => {
    const { frame, box } = drawing.boxesAt(viewer.frame).at(-1) ?? {};
    if (!box) return toast("draw a box around the animal in this frame first", true);
    const settings = { box, frame, first: Math.max(frame - REACH, 0), last: frame + REACH };
    await follow(await place("/orders", { kind: "track", name: `track from frame ${frame}`, video: footage, settings }));
    proposals = propose();
    toast(proposals.length ? "Play the video to check the track, then keep its boxes." : "The tracker was not sure enough; draw more boxes.");
    draw();
  });

$("#accept").onclick = () => {
  const boxes = [...drawing.now.boxes, ...propose()];
  proposals = [];
  drawing.change({ boxes });
};

async function addHeatMaps(job) {
  const seen = await api("GET", `/jobs/${job.id}/files/seen.json`);
  for (const [name, animal] of Object.entries(seen)) {
    const frame = Number(name);
    const heat = `/web/jobs/${job.id}/files/heat-${frame}.png`;
    const pictures = [element("img", { src: viewer.address(frame, 480), alt: "" }), element("img", { src: heat, alt: "", className: "heat" })];
    const show = () => viewer.go(frame).then(() => $("#picture").scrollIntoView({ block: "nearest" }));
    const verdict = element("span", { className: `badge ${animal ? "done" : ""}` }, animal ? "animal" : "empty");
    const wrong = element("button", { className: "small", ariaLabel: `Frame ${frame} is wrong` }, "Wrong");
    wrong.onclick = () => {
      drawing.mark(frame, frame, !animal);
      wrong.replaceWith(element("span", { className: "quiet small" }, "marked"));
      if (animal) return toast(`Frame ${number(frame)} is marked as empty.`);
      $("[name=tool]").click();
      show().then(() => toast("Draw a box around the animal that it missed."));
    };
    heatMaps.set(frame, heat);
    $(`#preview-${frame}`)?.remove();
    const open = element("button", { className: "pictures", ariaLabel: `Go to frame ${frame}`, onclick: show }, ...pictures);
    $("#previews").append(element("li", { className: "card", id: `preview-${frame}` }, open, element("div", { className: "row spread" }, verdict, wrong)));
  }
  $("#preview").hidden = false;
  draw();
}

async function learn(job) {
  job = await finish(job, $("#learning"), "Training");
  const digest = (await fetch(`/web/jobs/${job.id}/files/model.safetensors`)).headers.get("X-Content-SHA256");
  const kept = await api("GET", "/library?shelf=model");
  models.replaceChildren(models.options[0], ...kept.map((model) => new Option(model.name, model.sha256, false, model.sha256 === digest)));
  heatMaps.clear();
  $("#previews").replaceChildren();
  await addHeatMaps(job);
}

onSubmit($("#training"), (fields) =>
  whileDisabled($("#train"), async () => {
    await drawing.saved();
    const videos = [video.id, ...fields.getAll("also").map(Number)];
    const rounds = Number(fields.get("rounds")) || null;
    await learn(await place("/trainings", { name: fields.get("name"), start: models.value || null, videos, rounds }));
    $("#preview").scrollIntoView({ block: "nearest" });
  }),
);

$("#look").onclick = ({ currentTarget }) =>
  whileDisabled(currentTarget, async () => {
    if (!models.value) return toast("train a model first, or choose one under Start from", true);
    const order = { kind: "render", name: `frame ${viewer.frame}`, video: footage, model: models.value, stills: [viewer.frame] };
    const job = await place("/orders", { ...order, analysis: { masks: drawing.now.masks } });
    await addHeatMaps(await finish(job, $("#learning"), "Looking"));
  });

viewer.go(Number(new URLSearchParams(location.search).get("frame")) || 0);
if (facts.track) api("GET", `/jobs/${facts.track}`).then(follow);
if (facts.training) whileDisabled($("#train"), async () => learn(await api("GET", `/jobs/${facts.training}`)));
