// A track's boxes, and which of them to propose as labels.
import { request } from "./tools.js";

const PARTS = 10;
const CONFIDENT = 0.6;

/** The boxes of a finished track job, by frame. */
export async function readTrack(job) {
  const table = await (await request("GET", `/jobs/${job.id}/files/track.csv`)).text();
  const rows = table.trim().split("\n").slice(1).map((row) => row.split(","));
  const found = rows.filter((row) => row[2]).map((row) => row.map(Number));
  return new Map(found.map(([frame, , x, y, w, h, confidence]) => [frame, { box: [x, y, w, h], confidence }]));
}

/** The surest box in each of some equal parts of a track. Parts with a box, and frames marked empty, get none. */
export function propose(track, { boxes, stretches }) {
  const boxed = new Set(boxes.map(({ frame }) => frame));
  const empty = stretches.filter(({ present }) => !present);
  const sure = [...track].filter(([, { confidence }]) => confidence >= CONFIDENT).map(([frame, found]) => ({ frame, ...found }));
  const parts = Array.from({ length: PARTS }, (_, part) => sure.slice((part * sure.length) / PARTS, ((part + 1) * sure.length) / PARTS));
  return parts
    .filter((part) => !part.some(({ frame }) => boxed.has(frame)))
    .map((part) => part.filter(({ frame }) => !empty.some((s) => s.start_frame <= frame && frame <= s.end_frame)))
    .filter((part) => part.length)
    .map((part) => part.reduce((best, item) => (item.confidence > best.confidence ? item : best)));
}
