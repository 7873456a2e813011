// Runs constant steps, such as the packing of weights, while an artifact is written. It does one buffer at a time, so
// that only the artifact ever holds them all.

import { topologicalOrder } from "../../ir/walk.js";
import { compileKernels, instantiateKernels, runInParts } from "../../runtime/kernels.js";
import { Memory } from "../../runtime/memory.js";
import { canonicalizeNaNs } from "../nan.js";
import { aligned } from "../parts.js";
import type { Buffer } from "../plan/layout.js";
import type { Linker } from "../wasm/linker.js";
import { buffersOf, type Constants } from "./constants.js";
import type { DraftStep, EarlyJob } from "./schedule.js";

/** Gives a baked buffer's bytes, which are good until it is called again. */
export type Bakery = (buffer: Buffer) => Uint8Array;

/** Jobs take turns in one piece of memory, which starts at `base`. Nothing if there is nothing to bake. */
export async function openBakery(constants: Constants, linker: Linker, base: number): Promise<Bakery | undefined> {
  const baked = [...constants.jobs.keys()].filter(({ storage }) => storage === "baked");
  if (!baked.length) return undefined;
  const memory = new Memory(base, false);
  const kernels = await instantiateKernels(await compileKernels(linker.finish()), memory.wasm);

  /** How many jobs are still to read each buffer. Its bytes are kept until they have. */
  const readers = new Map<Buffer, number>();
  const kept = new Map<Buffer, Uint8Array>();
  const count = (source: Buffer, change: number) => readers.set(source, (readers.get(source) ?? 0) + change);
  for (const source of baked.flatMap((buffer) => constants.sourcesOf(buffer))) count(source, 1);
  const isWanted = (buffer: Buffer) => (readers.get(buffer) ?? 0) > 0;

  function run(buffer: Buffer): Uint8Array {
    const { steps } = constants.jobs.get(buffer) as EarlyJob;
    const most = (need: (step: DraftStep) => number) =>
      aligned(steps.reduce((bytes, step) => Math.max(bytes, need(step)), 0));
    const scratch = base + most((step) => 4 * step.arguments.length);
    const start = scratch + most((step) => step.scratchBytes);
    const addresses = new Map<Buffer, number>();
    let end = start;
    for (const used of [buffer, ...constants.sourcesOf(buffer)]) {
      addresses.set(used, end);
      end += aligned((used.bytes as number) + 1);
    }
    memory.reserve(end);
    for (const [used, address] of addresses) {
      if (used !== buffer) memory.bytes.set(used.data ?? (kept.get(used) as Uint8Array), address);
    }
    for (const step of steps) {
      const record = buffersOf(step).map((used) => addresses.get(constants.original(used)) as number);
      memory.words.set(record, base / 4);
      runInParts(kernels[step.entry], base, step.tasks as number, scratch);
    }
    const bytes = memory.bytes.subarray(start, start + (buffer.bytes as number));
    canonicalizeNaNs(buffer.dtype, bytes);
    return bytes;
  }

  const missingSources = (buffer: Buffer) =>
    constants.sourcesOf(buffer).filter((used) => !used.data && !kept.has(used));
  return (wanted) => {
    let bytes = kept.get(wanted);
    const order = bytes ? [] : topologicalOrder([wanted], missingSources);
    for (const buffer of order) {
      bytes = run(buffer);
      if (buffer !== wanted || isWanted(buffer)) kept.set(buffer, bytes.slice());
    }
    for (const source of order.flatMap((buffer) => constants.sourcesOf(buffer))) {
      count(source, -1);
      if (!isWanted(source)) kept.delete(source);
    }
    return bytes as Uint8Array;
  };
}
