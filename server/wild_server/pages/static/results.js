// The results page: the picture tied to the chart, and the review of bouts.
import { finish, orderOn } from "./orders.js";
import { SeriesChart } from "./series.js";
import { $, api, clock, element, facts as video, nextNews, number, onSubmit, pause, toast, whileDisabled } from "./tools.js";
import { readTrack } from "./tracks.js";
import { askedFrame, Viewer } from "./viewer.js";

const LONGEST_FILM_S = 120;
/** Notes name the command line's remedies. These are the pages' own. */
const REMEDIES = [
  ["with `wild train --from`", "under Label and train"],
  [" with --presence", ""],
  ["with --frame-rate", "under More options of a new job"],
];
const route = `/reviews/${video.id}`;
const viewer = new Viewer(video, draw);
const chart = new SeriesChart($("#chart"), video, pick);
let review = { bouts: [], behaviours: {} };
let doubts = [];
let track = null;
let anchor = 0; // A frame of the chosen bout. Stepping leaves it, so that an edge can be moved outwards.
let from = null; // With "From here on", where the part to be labelled starts.
let line = Promise.resolve();
let leaving = false; // Keys meant for the next video must not act on this one.
addEventListener("pageshow", () => (leaving = false));

const boutAt = (frame) => review.bouts.find((bout) => bout.start_frame <= frame && frame <= bout.end_frame);
const chosen = () => boutAt(anchor) && { ...boutAt(anchor), start_frame: from ?? boutAt(anchor).start_frame };
const middle = (bout) => (bout.start_frame + bout.end_frame) >> 1;
const percent = (bout) => (bout.confidence === null ? "not judged" : `${Math.round(100 * bout.confidence)}% sure`);
const isChosen = (doubt) => doubt.video === video.id && doubt.bout.start_frame === boutAt(anchor)?.start_frame;

/** Keys may come faster than replies, and each acts on what the one before has left. */
function inTurn(action) {
  return (...values) => {
    line = line.then(() => leaving || action(...values)).catch((error) => toast(error.message, true));
  };
}

function pick(frame) {
  anchor = Math.max(0, Math.min(video.frames - 1, frame));
  from = null;
  describe();
  return viewer.go(anchor);
}

function draw() {
  viewer.draw({ ...video.analysis, track });
  chart.mark(review.bouts, chosen(), viewer.frame);
}

function describe() {
  const bout = chosen();
  if (!bout) return;
  $("#behaviour").textContent = bout.behaviour;
  Object.assign($("#verdict"), { textContent: bout.reviewer ? `✓ ${bout.reviewer}` : percent(bout), className: bout.reviewer ? "badge done" : "badge" });
  const times = bout.start_s === null || from !== null ? "" : `${clock(bout.start_s, 1)} to ${clock(bout.end_s, 1)} · `;
  $("#extent").textContent = `${times}frames ${number(bout.start_frame)}–${number(bout.end_frame)}`;
  $("#undo").disabled = !review.last_correction;
  $("#split").ariaPressed = from !== null;
  [...$("#behaviours").children].forEach((button) => (button.ariaPressed = button.value === bout.behaviour));
  doubts.forEach((doubt, place) => ($("#queue").children[place].firstChild.ariaCurrent = isChosen(doubt)));
  draw();
}

async function show(news) {
  review = news;
  const queue = await api("GET", `/jobs/${video.job}/queue`);
  doubts = queue.doubts;
  $("#left").textContent = `${number(queue.left)} to review`;
  $("#queue").replaceChildren(...doubts.map(queueItem));
  if (!doubts.length) $("#queue").append(element("li", { className: "quiet small empty" }, "Nothing is left to review."));
  $("#notes").replaceChildren(...review.notes.map((note) => element("p", { className: "notice" }, REMEDIES.reduce((text, pair) => text.replace(...pair), note))));
  const names = Object.keys(review.behaviours);
  if (names.join("\n") !== [...$("#behaviours").children].map((button) => button.value).join("\n")) {
    $("#behaviours").replaceChildren(...names.map(behaviourButton));
  }
  describe();
}

function behaviourButton(behaviour, place) {
  const button = element("button", { value: behaviour }, behaviour);
  button.onclick = inTurn(() => label({ behaviour, state: review.behaviours[behaviour] }));
  if (place < 9) button.append(element("kbd", {}, (button.dataset.key = String(place + 1))));
  return button;
}

function queueItem(doubt) {
  const { bout } = doubt;
  const when = element("span", { className: "quiet" }, bout.start_s === null ? `frame ${number(bout.start_frame)}` : clock(bout.start_s));
  const where = doubt.video === video.id ? [] : [element("div", { className: "quiet small" }, doubt.name)];
  const text = element("span", { className: "grow" }, `${bout.behaviour} `, when, ...where);
  const parts = [element("i", { className: bout.state }), text, element("span", { className: "quiet small" }, percent(bout))];
  return element("li", {}, element("button", { onclick: () => open(doubt) }, ...parts));
}

function open(doubt) {
  if (!doubt) return;
  if (doubt.video === video.id) return pick(middle(doubt.bout));
  leaving = true;
  location.assign(`/results/${doubt.video}?frame=${middle(doubt.bout)}`);
}

async function correct(...marks) {
  const body = { marks: marks.map(({ start_frame, end_frame, behaviour, state }) => ({ start_frame, end_frame, behaviour, state })) };
  const news = await api("POST", `${route}/corrections`, body);
  from = null;
  await show(news);
}

const label = (meaning) => correct({ ...chosen(), ...meaning });

/** Frames that the bout gives up go to its neighbour on that side. */
function moveEdge(edge) {
  const bout = chosen();
  const frame = viewer.frame;
  const moved = { ...bout, [edge]: frame };
  if (moved.end_frame < moved.start_frame) return toast("the bout would end before it starts; go to another frame", true);
  const [given, neighbour] =
    edge === "start_frame"
      ? [{ start_frame: bout.start_frame, end_frame: frame - 1 }, boutAt(bout.start_frame - 1)]
      : [{ start_frame: frame + 1, end_frame: bout.end_frame }, boutAt(bout.end_frame + 1)];
  const other = neighbour ?? (bout.state === "on" ? { behaviour: "off nest", state: "off" } : { behaviour: "unknown", state: "unknown" });
  anchor = frame;
  return correct(moved, ...(given.start_frame <= given.end_frame ? [{ ...other, ...given }] : []));
}

$("#confirm").onclick = inTurn(async () => {
  const place = Math.max(doubts.findIndex(isChosen), 0);
  if (!chosen().reviewer) await label({});
  await open(doubts[place] ?? doubts[0]);
});
$("#move-start").onclick = inTurn(() => moveEdge("start_frame"));
$("#move-end").onclick = inTurn(() => moveEdge("end_frame"));
$("#split").onclick = inTurn(() => {
  from = from === null ? (anchor = viewer.frame) : null;
  describe();
});
$("#undo").onclick = inTurn(async () => review.last_correction && show(await api("DELETE", `${route}/corrections/${review.last_correction}`)));
$("#next").onclick = inTurn(() => open(doubts[(doubts.findIndex(isChosen) + 1) % doubts.length]));
$("#previous").onclick = inTurn(() => open(doubts.at(Math.max(doubts.findIndex(isChosen), 0) - 1)));
$("#slider").onchange = ({ target }) => pick(target.valueAsNumber);
$("#zoom-in").onclick = () => chart.scale(1 / 3);
$("#zoom-out").onclick = () => chart.scale(3);
$("#zoom-all").onclick = () => chart.zoom(null);
onSubmit($("#own"), inTurn((fields) => label({ behaviour: fields.get("behaviour").trim(), state: fields.get("state") })));

if (video.owner) {
  $("#teach").onclick = async () => {
    const entry = await api("POST", "/library", { name: video.name, sha256: video.sha256 });
    location.assign(`/footage/${entry.id}?frame=${viewer.frame}`);
  };
  $("#film").onclick = ({ currentTarget }) =>
    whileDisabled(currentTarget, async () => {
      const bout = chosen();
      const longest = Math.ceil(LONGEST_FILM_S * viewer.rate);
      const start_frame = Math.max(bout.start_frame, Math.min(viewer.frame - (longest >> 1), bout.end_frame + 1 - longest));
      const film = { start_frame, end_frame: Math.min(bout.end_frame, start_frame + longest - 1) };
      const order = { kind: "render", model: video.model, analysis: video.analysis, film };
      const job = await finish(await orderOn(video, `frames from ${start_frame}`, order), $("#rendering"), "Rendering");
      $("#cinema video").src = `/web/jobs/${job.id}/files/heatmap.mp4`;
      $("#cinema").showModal();
    });
  $("#cinema").onclose = () => $("#cinema video").pause();
}

async function load() {
  const [news] = await Promise.all([api("GET", route), chart.load()]);
  await show(news);
}

if (video.track) {
  api("GET", `/jobs/${video.track}`).then(async (job) => {
    if (job.files.length) track = await readTrack(job);
    draw();
  });
}
let job = await api("GET", `/jobs/${video.job}`);
inTurn(async () => {
  await load();
  const first = doubts.find((doubt) => doubt.video === video.id);
  await pick(askedFrame() ?? (first ? middle(first.bout) : 0));
})();
while (job.state === "running") {
  $("#filling").textContent = `· still scanning: ${number(job.validated)} of the job's ${number(job.units)} units are in`;
  await pause(1500);
  const { revision } = job;
  job = await nextNews(job, 20);
  if (job.revision !== revision) inTurn(load)();
  await line;
}
$("#filling").textContent = "";
