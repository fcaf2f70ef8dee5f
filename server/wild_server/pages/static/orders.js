// Asking a house volunteer for a track, a model or heat maps, and waiting for them.
import { api, element, nextNews, Refusal } from "./tools.js";

/** The same order again is the same job, so one that failed is asked for anew. */
export async function place(path, order) {
  const job = await api("POST", path, order);
  return job.failed ? api("POST", `/jobs/${job.id}/retry`) : job;
}

/** An order on one video. Its job is named for the video and for `part`. */
export function orderOn({ name, sha256 }, part, order) {
  return place("/orders", { ...order, name: [...`${name}, ${part}`].slice(-100).join(""), video: { name, sha256 } });
}

/** Shows an order's progress in `status` until it is done. Throws its error if it has no files. */
export async function finish(job, status, doing) {
  try {
    for (status.hidden = false; job.state === "running"; job = await nextNews(job, 3)) {
      const text = job.waiting_for ? `Waiting for ${job.waiting_for}.` : `${doing}…`;
      status.replaceChildren(element("progress", { max: job.frames, value: job.frames_done }), text);
    }
  } finally {
    status.hidden = true;
  }
  if (job.files.length) return job;
  const [unit] = await api("GET", `/jobs/${job.id}/units`);
  throw new Refusal(unit.attempts.findLast((attempt) => attempt.error)?.error ?? `job ${job.id} was cancelled`, 409);
}
