// The form of a new job.
import { $, $$, api, counted, onSubmit, toast, whileDisabled } from "./tools.js";

const chosen = () => $$("[name=video]:checked").map((box) => ({ path: box.dataset.name.split("/"), sha256: box.value }));

/** The folders that hold all of the videos, outermost first. */
function sharedFolders(videos) {
  const folders = videos[0]?.path.slice(0, -1) ?? [];
  const parting = folders.findIndex((folder, depth) => videos.some(({ path }) => path.length === depth + 1 || path[depth] !== folder));
  return parting < 0 ? folders : folders.slice(0, parting);
}

/** A report takes the top folder of a video's name as its nest, so a folder that holds all the nests is left out. */
function offerNests(videos, shared) {
  const options = [];
  for (let depth = 0; depth <= shared.length; depth++) {
    const nests = [...new Set(videos.filter(({ path }) => path.length > depth + 1).map(({ path }) => path[depth]))];
    if (nests.length) options.push(new Option(`${counted(nests.length, "nest")}: ${nests.slice(0, 4).join(", ")}${nests[4] ? ", …" : ""}`, depth));
  }
  $("[name=depth]").replaceChildren(...options.reverse());
  $("[name=depth]").selectedIndex = 0;
  $("#nests").hidden = !options.length;
}

function describeChoice() {
  const videos = chosen();
  const shared = sharedFolders(videos);
  const first = `${videos[0]?.path.join("/") ?? ""}${videos[1] ? ` and ${videos.length - 1} more` : ""}`;
  $("[name=name]").placeholder = [...(videos[1] && shared.length ? shared.join("/") : first)].slice(-100).join("");
  $("#all").checked = videos.length === $$("[name=video]").length;
  offerNests(videos, shared);
}

$("#choice").addEventListener("change", ({ target }) => {
  if (target.id === "all") $$("[name=video]").forEach((box) => (box.checked = target.checked));
  describeChoice();
});

onSubmit($("#job"), (fields, button) =>
  whileDisabled(button, async () => {
    const videos = chosen().map(({ path, sha256 }) => ({ name: path.slice(Number(fields.get("depth"))).join("/"), sha256 }));
    if (!videos.length) return toast("choose at least one video", true);
    const analysis = JSON.parse(fields.get("regions"));
    for (const name of ["fps", "stride", "scale", "smooth_s", "frame_rate"]) if (fields.get(name)) analysis[name] = Number(fields.get(name));
    const name = fields.get("name").trim() || $("[name=name]").placeholder;
    const replication = fields.has("adaptive") ? "adaptive" : "quorum";
    const job = await api("POST", "/jobs", { name, model: fields.get("model"), audience: fields.get("audience"), replication, analysis, videos });
    location.assign(`/jobs/${job.id}`);
  }),
);

describeChoice();
