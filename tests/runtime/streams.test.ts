// The choice between one stream of weights and four, on a clock that the tests move themselves.

import { afterEach, expect, test, vi } from "vitest";
import { Memory } from "../../src/runtime/memory.js";
import { choosingStreams, SPLITS } from "../../src/runtime/streams.js";

afterEach(() => vi.restoreAllMocks());

/** `timeOf` is told the run's number and whether it splits. Gives that for each run. */
function choices(runs, timeOf) {
  const memory = new Memory(64, false);
  const made = [];
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => now);
  const execute = choosingStreams(memory, () => {
    now += timeOf(made.length, memory.words[SPLITS / 4]);
    made.push(memory.words[SPLITS / 4]);
    return [];
  });
  while (made.length < runs) execute([]);
  return made;
}

test.each([0, 1])("it settles on the faster way (%i), past a long prompt, a pause and a warming host", (faster) => {
  const disturbance = (run) => (run === 2 * faster || run === 8 + 2 * faster ? 500 : 8 / (1 + run));
  const made = choices(100, (run, splits) => (splits === faster ? 10 : 12) + disturbance(run));
  expect(new Set(made.slice(16))).toEqual(new Set([faster]));
});

test.each([0, 1])("runs that are long and short in turn do not hide the faster way (%i)", (faster) => {
  const made = choices(20, (run, splits) => (splits === faster ? 10 : 12) * (run % 2 === faster ? 5 : 1));
  expect(made.at(-1)).toBe(faster);
});

test("a clock that stands still, as in some hosts, leaves one stream", () => {
  expect(choices(20, () => 0).slice(16)).toEqual([0, 0, 0, 0]);
});

test("a choice that has become wrong is corrected, and trials are rare", () => {
  const made = choices(2000, (run, splits) => (Boolean(splits) === run < 500 ? 10 : 12));
  expect([made[1000], made[1999]]).toEqual([1, 0]);
  expect(made.slice(0, 1024).filter((splits) => !splits).length).toBe(8);
});
