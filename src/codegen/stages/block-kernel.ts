// The contract between hand-written kernels and generated code. A kernel computes its result one block at a time in
// scratch memory, and the generated epilogue takes each block from there while it is in cache.

import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import type { Operand } from "../../algebra/terms.js";

/** An epilogue that the kernel does itself (see assembly/kernels/finish.ts). Addresses are those of a position. */
export interface Finish {
  target(position: readonly Int[]): Int;
  readonly strides: readonly Int[];
  bias(position: readonly Int[]): Int;
  readonly low: number;
  readonly high: number;
}

export const floatBits = (value: number): number => new Int32Array(Float32Array.of(value).buffer)[0];

export const UNBOUNDED = { low: floatBits(-Infinity), high: floatBits(Infinity) };

/** Where a task stands among those that its thread runs in one go. */
export interface RangePlace {
  /** 0 if this thread has just run the task before, so that the scratch memory is as that task left it. */
  readonly firstInRange: Int;
  /** How many it has yet to run, counting this one. */
  readonly leftInRange: Int;
}

/**
 * Where `applies` is 1, the task that starts a sweep of `length` tasks works for all of them that its thread will run,
 * and the others find their results ready. Gives the task's place in its sweep, and the number of tasks that it works for.
 */
export function sweep(range: RangePlace, task: Int, length: number, applies: Int): [place: Int, taken: Int] {
  if (length === 1) return [0, 1];
  const place = I.mod(task, length);
  const starts = I.or(range.firstInRange, I.equal(place, 0));
  const taken = I.select(starts, I.min(range.leftInRange, I.sub(length, place)), 0);
  return [I.select(applies, place, 0), I.select(applies, taken, 1)];
}

/** Addresses are in bytes and strides in elements. */
export interface KernelCalls extends RangePlace {
  readonly scratch: Int;
  readonly finish?: Finish;
  address(operand: Operand, index?: readonly Int[]): Int;
  strides(operand: Operand): readonly Int[];
  call(name: string, ...args: Int[]): void;
  /** Writes `count` 32-bit entries. */
  table(address: Int, count: Int, entry: (position: Int) => Int): void;
}

/** A box of the result, held at `address` as 32-bit elements. Its last axis starts and ends as a vectorised axis must. */
export interface Block {
  readonly start: readonly Int[];
  readonly end: readonly Int[];
  readonly address: Int;
  readonly strides: readonly Int[];
}

export interface BlockKernel {
  /** The stages that it reads from memory. */
  readonly operands: readonly Operand[];
  /** Each index of this box is one task. */
  readonly grid: readonly Int[];
  readonly scratchBytes: number;
  readonly operations: Int;
  /** Whether it can take a finish, and so write straight to the result. */
  readonly finishes?: boolean;
  write(calls: KernelCalls, task: readonly Int[]): Block;
}

/** Where a kernel that finishes writes a block, with the bytes between its rows, and its last three arguments. */
export function outputOf(
  { finish }: KernelCalls,
  tile: Block,
  rowAxis: number,
): { address: Int; stride: Int; finish: Int[] } {
  const { low, high } = finish ?? UNBOUNDED;
  return {
    address: finish ? finish.target(tile.start) : tile.address,
    // An axis of size 1 has no stride of its own in the result.
    stride: I.mul(4, finish?.strides[rowAxis] || tile.strides[rowAxis]),
    finish: [finish ? finish.bias(tile.start) : 0, low, high],
  };
}
