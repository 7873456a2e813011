// A lone row reads its quantised weights as one stream, or as four that lie far apart. Both give the same bits. Either can
// be a third faster, as the processor fetches ahead, and a host does not say which it has. So some runs try both in turn.

import type { Memory } from "./memory.js";
import type { Execute } from "./vm/executor.js";

/** The word that tells the kernels; see assembly/kernels/stored/codes.ts. */
export const SPLITS = 60;
const TRIALS = 16;
/** The trials are repeated, since the first runs may have had no lone rows. */
const PERIOD = 1024;

export function choosingStreams(memory: Memory, execute: Execute): Execute {
  const times: number[] = [];
  let [runs, lead] = [0, 0];
  return (inputs, stays) => {
    const turn = runs++ % PERIOD;
    const isTrial = turn < TRIALS;
    // Two at a time, since a caller may well alternate between two kinds of run.
    const splits = isTrial ? turn & 2 : lead > 0;
    memory.words[SPLITS / 4] = splits ? 1 : 0;
    if (!isTrial) return execute(inputs, stays);
    const start = performance.now();
    const result = execute(inputs, stays);
    times[turn] = performance.now() - start;
    // Each run has one vote, so neither a long prompt nor a host that warms up can decide.
    lead = turn < 2 ? 0 : lead + Math.sign(times[turn - 2] - times[turn]) * (splits ? 1 : -1);
    return result;
  };
}
