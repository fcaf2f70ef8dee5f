import { $, $$, api, onSubmit, toast, whileDisabled } from "./tools.js";

$("#all")?.addEventListener("change", ({ target }) => $$("[name=video]").forEach((box) => (box.checked = target.checked)));

onSubmit($("#job"), (fields, button) =>
  whileDisabled(button, async () => {
    const videos = $$("[name=video]:checked").map((box) => ({ name: box.dataset.name, sha256: box.value }));
    if (!videos.length) return toast("choose at least one video", true);
    const analysis = JSON.parse(fields.get("regions"));
    for (const name of ["fps", "stride", "smooth_s", "frame_rate"]) if (fields.get(name)) analysis[name] = Number(fields.get(name));
    const [name, model, audience] = ["name", "model", "audience"].map((key) => fields.get(key));
    const replication = fields.has("adaptive") ? "adaptive" : "quorum";
    const job = await api("POST", "/jobs", { name, model, audience, replication, analysis, videos });
    location.assign(`/jobs/${job.id}`);
  }),
);
