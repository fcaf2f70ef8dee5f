// Downloading the season report of a job, and of others with it.
import { $, element, facts, onSubmit, request, toast, whileDisabled } from "./tools.js";

const BY_CLOCK = ["days.csv", "hours.csv"];

$("#zones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));

onSubmit($("#report"), (fields, button) =>
  whileDisabled(button, async () => {
    const [file, zone, clock] = ["file", "zone", "clock"].map((name) => fields.get(name).trim());
    if (BY_CLOCK.includes(file) && !zone) return toast("this table needs clock times; give the cameras' time zone", true);
    const body = { jobs: [facts.id, ...fields.getAll("job").map(Number)], file, zone: zone || null, clock };
    const content = await (await request("POST", "/reports", body)).blob();
    if (file.endsWith(".csv") && !(await content.slice(0, 1000).text()).trim().includes("\n")) {
      return toast("no video has anything for this table; the table Files gives the cause for each", true);
    }
    const href = URL.createObjectURL(content);
    element("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }),
);
