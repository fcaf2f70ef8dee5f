// The labelling page's third step: train, look at the heat maps, mark their mistakes, and refine.
import { finish, orderOn, place } from "./orders.js";
import { $, api, element, facts, number, onSubmit, request, toast, whileDisabled } from "./tools.js";

const models = $("[name=start]");
const nameButton = () => ($("#train").textContent = models.value ? "Refine" : "Train");

export function offerTraining(video, viewer, drawing) {
  async function addHeatMaps(job) {
    const seen = await api("GET", `/jobs/${job.id}/files/seen.json`);
    for (const [name, animal] of Object.entries(seen)) {
      const frame = Number(name);
      viewer.heatMaps.set(frame, `/web/jobs/${job.id}/files/heat-${frame}.png`);
      $(`#preview-${frame}`)?.remove();
      $("#previews").append(preview(frame, animal));
    }
    $("#preview").hidden = false;
    viewer.onFrame();
  }

  function preview(frame, animal) {
    const pictures = [element("img", { src: viewer.address(frame, 480), alt: "" }), element("img", { src: viewer.heatMaps.get(frame), alt: "", className: "heat" })];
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
    const open = element("button", { className: "pictures", ariaLabel: `Go to frame ${frame}`, onclick: show }, ...pictures);
    return element("li", { className: "card", id: `preview-${frame}` }, open, element("div", { className: "row spread" }, verdict, wrong));
  }

  async function learn(job) {
    job = await finish(job, $("#learning"), "Training");
    const digest = (await request("GET", `/jobs/${job.id}/files/model.safetensors`)).headers.get("X-Content-SHA256");
    const kept = await api("GET", "/library?shelf=model");
    models.replaceChildren(models.options[0], ...kept.map((model) => new Option(model.name, model.sha256, false, model.sha256 === digest)));
    nameButton();
    viewer.heatMaps.clear();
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
      const order = { kind: "render", model: models.value, stills: [viewer.frame], analysis: { masks: drawing.now.masks } };
      await addHeatMaps(await finish(await orderOn(video, `frame ${viewer.frame}`, order), $("#learning"), "Looking"));
    });

  models.onchange = nameButton;
  if (facts.training) whileDisabled($("#train"), async () => learn(await api("GET", `/jobs/${facts.training}`)));
}
