// A short job shows its progress at once. After that, the page's own refresh is soon enough.
import { facts, nextNews, pause } from "./tools.js";

const EAGER_MS = 10000;

for (let job = facts; job.state === "running" && performance.now() < EAGER_MS; await pause(performance.now() / 8)) {
  job = await nextNews(job, 2);
  htmx.trigger(document.body, "changed");
}
