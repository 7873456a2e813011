// Gives everything an address and writes the finished program.
// Memory holds, in order: 64 bytes of the runtime's, words, records, constants, and the arena.

import { fail } from "../../base/diagnostics.js";
import { bytesOf } from "../../base/dtype.js";
import { MAX_MEMORY_BYTES } from "../../base/limits.js";
import type { Action, Chunk, Program, Segment, Setup, Size, Step } from "../../formats/artifact/program.js";
import { aligned } from "../parts.js";
import type { Buffer } from "../plan/layout.js";
import type { Bakery } from "./bake.js";
import { buffersOf, type Constants } from "./constants.js";
import type { DraftHostPort } from "./host-call.js";
import { planArena } from "./memory.js";
import type { DraftAction, DraftSegment, DraftStep, EarlyJob, Workshop } from "./schedule.js";

function usedBy(action: DraftAction): Buffer[] {
  if (action.kind === "host") return [...new Set([...action.inputs, ...action.outputs].map(({ buffer }) => buffer))];
  return action.kind === "step" ? buffersOf(action) : action.kind === "read" ? [action.buffer] : [];
}

const isConstant = ({ storage }: Buffer): boolean => ["constant", "baked", "expanded"].includes(storage);

/** An empty buffer still gets room, since a hoisted load may read its first element. */
const roomFor = (buffer: Buffer): number => aligned(Math.max(1, buffer.bytes as number));

/** From the first action that touches each buffer to the last. Inputs and outputs are the caller's before and after. */
function lifetimesOf({ inputs, outputs, actions }: DraftSegment): Map<Buffer, { first: number; last: number }> {
  const lifetimes = new Map(inputs.map(({ buffer }) => [buffer, { first: 0, last: actions.length }]));
  const touch = (buffer: Buffer, time: number) => {
    const { first, last } = lifetimes.get(buffer) ?? { first: time, last: time };
    lifetimes.set(buffer, { first, last: Math.max(last, time) });
  };
  for (const [time, action] of actions.entries()) for (const buffer of usedBy(action)) touch(buffer, time);
  for (const { buffer } of outputs) touch(buffer, actions.length);
  return lifetimes;
}

class Image {
  private readonly records: number[] = [];
  private firstArenaBytes?: number;
  arenaBytes = 0;
  liveBytes = 0;

  constructor(
    private readonly recordBase: number,
    private readonly arenaBase: number,
    private readonly constants: Constants,
  ) {}

  get recordChunk(): Chunk {
    return { address: this.recordBase, data: bytesOf(Uint32Array.from(this.records)) };
  }

  step({ arguments: args, scratchBytes: _, ...step }: DraftStep): Step {
    const record = this.recordBase + 4 * this.records.length;
    for (const argument of args) {
      if ("word" in argument) this.records.push(argument.word);
      else this.records.push(argument.buffer.word ?? (this.constants.original(argument.buffer).address as number));
    }
    return { ...step, record };
  }

  /** One that is `called` runs in the middle of the first, so it lies above that. */
  segment(draft: DraftSegment, planned: boolean, called: boolean): Segment {
    const lifetimes = [...lifetimesOf(draft)].filter(([buffer]) => !isConstant(buffer));
    const inArena = lifetimes.filter(([buffer]) => buffer.word === undefined);
    const arena = planArena(inArena.map(([buffer, lifetime]) => ({ ...lifetime, bytes: roomFor(buffer) })));
    this.firstArenaBytes ??= arena.bytes;
    const floor = called ? this.firstArenaBytes : 0;
    for (const [index, [buffer]] of inArena.entries()) buffer.address = this.arenaBase + floor + arena.offsets[index];
    this.arenaBytes = Math.max(this.arenaBytes, floor + arena.bytes);
    this.liveBytes = Math.max(this.liveBytes, floor + arena.liveBytes);

    const lastUses = new Map(lifetimes.map(([buffer, { last }]) => [buffer.word, last]));
    const actions = draft.actions.flatMap((action, time): Action[] => {
      if (action.kind === "allocate" && !lastUses.has(action.word)) return [];
      const dying = usedBy(action).filter(
        ({ word, storage }) => word !== undefined && storage === "temporary" && lastUses.get(word) === time,
      );
      return [this.action(action), ...dying.map(({ word }) => ({ kind: "release" as const, word: word as number }))];
    });
    const port = <T extends { buffer: Buffer }>({ buffer, ...rest }: T) => ({
      ...rest,
      at: buffer.word ?? (buffer.address as number),
    });
    const read = new Set(
      draft.actions.flatMap((action) =>
        action.kind === "extend" ? action.from : usedBy(action).map(({ word }) => word),
      ),
    );
    const inputs = draft.inputs.map((input) => ({
      ...port(input),
      unread: !(planned || read.has(input.buffer.word)) || undefined,
    }));
    return { planned, inputs, actions, outputs: draft.outputs.map(port) };
  }

  private action(action: DraftAction): Action {
    if (action.kind === "step") return this.step(action);
    if (action.kind === "host") {
      const port = ({ buffer, offset, ...rest }: DraftHostPort) => ({
        ...rest,
        address: this.addressOf(buffer, offset),
      });
      return { ...action, inputs: action.inputs.map(port), outputs: action.outputs.map(port) };
    }
    if (action.kind !== "read") return action;
    const { word, buffer, offset } = action;
    return { kind: "define", word, value: ["load", "int32", this.addressOf(buffer, offset)] };
  }

  private addressOf(buffer: Buffer, offset: Size): Size {
    return ["add", this.constants.original(buffer).address ?? ["load", "uint32", buffer.word as number], offset];
  }
}

/**
 * The largest constant of each action in turn, then the second largest of each, and so on. A run then reads a few
 * unbroken streams, such as weights and biases; after each jump a processor takes microseconds to fetch ahead again.
 */
function inStreams(actions: readonly DraftAction[]): Buffer[] {
  const streams: Buffer[][] = [];
  for (const action of actions) {
    const constants = usedBy(action).filter(isConstant);
    for (const [rank, buffer] of constants.sort((a, b) => roomFor(b) - roomFor(a)).entries()) {
      streams[rank] ??= [];
      streams[rank].push(buffer);
    }
  }
  return streams.flat();
}

/** Places what only jobs read from `base` on, each for as long as they do, so the small form of a weight is not kept. */
function stage(jobs: readonly EarlyJob[], constants: Constants, base: number): { arrivals: Buffer[][]; end: number } {
  const lifetimes = new Map<Buffer, { bytes: number; first: number; last: number }>();
  const arrivals = jobs.map(({ buffer }, time) =>
    [buffer, ...constants.sourcesOf(buffer)].filter((used) => {
      if (used.address !== undefined) return false;
      const first = lifetimes.get(used)?.first ?? time;
      lifetimes.set(used, { bytes: roomFor(used), first, last: time });
      return first === time && used !== buffer;
    }),
  );
  const { offsets, bytes } = planArena([...lifetimes.values()]);
  for (const [index, buffer] of [...lifetimes.keys()].entries()) buffer.address = base + offsets[index];
  return { arrivals, end: base + bytes };
}

function checkRoom(weights: number, total: number): void {
  if (total <= MAX_MEMORY_BYTES) return;
  const megabytes = (bytes: number) => `${Math.ceil(bytes / 2 ** 20)} MB`;
  const parts = `${megabytes(weights)} of weights and ${megabytes(total - weights)} of activations`;
  fail(`the model needs ${megabytes(total)} (${parts}), and WebAssembly has ${megabytes(MAX_MEMORY_BYTES)}`);
}

/** `extra` are constants that get an address although no step may read them. Without a bakery, all jobs run at load. */
export function writeProgram(
  drafts: readonly DraftSegment[],
  extra: readonly Buffer[],
  shop: Workshop,
  constants: Constants,
  bakery?: Bakery,
): Program {
  const wasm = shop.linker.finish();
  const runsAtLoad = (buffer: Buffer) => !buffer.data && (buffer.storage === "expanded" || !bakery);
  const chunkOf = (buffer: Buffer) => {
    const address = buffer.address as number;
    if (buffer.data) return { address, data: buffer.data };
    return { address, length: buffer.bytes as number, pack: () => (bakery as Bakery)(buffer) };
  };
  const jobs = [...constants.jobs.values()].filter(({ buffer }) => runsAtLoad(buffer));
  const actions = drafts.flatMap((draft) => draft.actions);
  const steps = [...jobs.flatMap((job) => job.steps), ...actions.filter((action) => action.kind === "step")];
  const recordBytes = 4 * steps.reduce((total, step) => total + step.arguments.length, 0);
  const used = [...extra, ...inStreams(actions)];
  const resident = new Set(used.map((buffer) => constants.original(buffer)));
  let end = aligned(shop.words.end + recordBytes);
  for (const buffer of resident) {
    buffer.address = end;
    end += roomFor(buffer);
  }
  const staging = stage(jobs, constants, end);
  const image = new Image(shop.words.end, end, constants);
  const setups = jobs.map(
    (job, time): Setup => ({
      chunks: staging.arrivals[time].map(chunkOf),
      steps: job.steps.map((step) => image.step(step)),
    }),
  );
  const called = new Set(actions.map((action) => action.kind === "host" && action.body));
  const segments = drafts.map((draft, index) => image.segment(draft, shop.planned, called.has(index)));
  const scratchBytes = aligned(steps.reduce((most, step) => Math.max(most, step.scratchBytes), 0));
  const { arenaBytes, liveBytes } = image;
  const [staticBytes, setupBytes] = [end + arenaBytes, staging.end];
  checkRoom(end, Math.max(staticBytes, setupBytes) + scratchBytes);
  const stored = [...resident].filter((buffer) => !runsAtLoad(buffer)).map(chunkOf);
  const first = { chunks: [image.recordChunk, ...stored], steps: [] };
  return { wasm, staticBytes, setupBytes, arenaBytes, liveBytes, scratchBytes, setups: [first, ...setups], segments };
}
