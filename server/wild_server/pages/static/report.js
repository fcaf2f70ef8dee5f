import { $, element, onSubmit, request, whileDisabled } from "./tools.js";

onSubmit($("#report"), (fields, button) =>
  whileDisabled(button, async () => {
    const file = fields.get("file");
    const body = { jobs: [Number($("#report").dataset.job)], file, zone: fields.get("zone").trim() || null };
    const href = URL.createObjectURL(await (await request("POST", "/reports", body)).blob());
    element("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }),
);
