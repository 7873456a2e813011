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
  let [runs, lead, last] = [0, 0, 0];
  return (inputs, stays) => {
    const turn = runs++ % PERIOD;
    memory.words[SPLITS / 4] = turn < TRIALS ? turn & 1 : Number(lead > 0);
    if (turn >= TRIALS) return execute(inputs, stays);
    const start = performance.now();
    const result = execute(inputs, stays);
    const time = performance.now() - start;
    // Each run has one vote against the one before, so neither a long prompt nor a host that warms up can decide.
    lead = turn && lead + Math.sign(turn & 1 ? last - time : time - last);
    last = time;
    return result;
  };
}
