// One task of attention: some rows, each a query of one head, in bundles that share their keys and values. The record
// stands at the start of the scratch memory, and the arrays that it names follow it.

import { decode_float16 } from "../lanes/convert";
import { storePair } from "../panel";

/** Panels take keys this many at a time. */
export const TILE = 64;
/** A running maximum starts here and not at minus infinity, so that taking it off a hidden score gives no NaN. */
export const LOWEST: f32 = -f32.MAX_VALUE;

/** Strides are in bytes. */
@unmanaged
export class Task {
  rows: i32;
  /** The rows of each bundle. There are several bundles only where each head has one query. */
  bundle: i32;
  channels: i32;
  width: i32;
  /** The strides of a float32 row of `channels` and of `width`, which are padded to 8 elements. */
  channelBytes: i32;
  widthBytes: i32;
  /** Of the query, key and value: 2 or 4. */
  elementBytes: i32;
  key: usize;
  keyStride: i32;
  value: usize;
  valueStride: i32;
  /** From one key's mask to the next: 4 or 0. */
  maskStep: i32;
  /** Whether any visible key has a mask other than 0. */
  masked: bool;
  /** Whether panels multiply as rounded.ts does. */
  rounds: bool;
  softcap: f32;

  /** For each row: the keys that it sees, its mask's address, and the maximum and the sum of its softmax so far. */
  first: usize;
  end: usize;
  masks: usize;
  largest: usize;
  total: usize;
  /** For each row: how far its keys and its values lie from the first row's. */
  keyOffsets: usize;
  valueOffsets: usize;

  scores: usize;
  /** Scaled. */
  queries: usize;
  keys: usize;
  values: usize;
  sums: usize;
  result: usize;
}

export function entry(array: usize, row: i32): i32 {
  return load<i32>(array + 4 * row);
}

export function least(array: usize, from: i32, count: i32): i32 {
  let value = i32.MAX_VALUE;
  for (let row = from; row < from + count; row++) value = min(value, entry(array, row));
  return value;
}

export function greatest(array: usize, from: i32, count: i32): i32 {
  let value = 0;
  for (let row = from; row < from + count; row++) value = max(value, entry(array, row));
  return value;
}

export function largestLane(x: v128): f32 {
  const halves = f32x4.pmax(x, f32x4.shuffle(x, x, 2, 3, 0, 1));
  return f32x4.extract_lane(f32x4.pmax(halves, f32x4.shuffle(halves, halves, 1, 0, 3, 2)), 0);
}

/** Eight normal numbers take a third of the work that any eight do. `bytes` is a multiple of 16. */
export function attention_decode(from: usize, bytes: i32, to: usize): void {
  const lowest = i16x8.splat(0x0400);
  for (const end = from + bytes; from !== end; from += 16, to += 32) {
    const exponents = v128.and(i16x8.add(v128.load(from), lowest), i16x8.splat(0x7800));
    if (i16x8.all_true(exponents)) storePair(to, normal(from), normal(from + 8));
    else storePair(to, decode_float16(v128.load16x4_u(from)), decode_float16(v128.load16x4_u(from, 8)));
  }
}

function normal(at: usize): v128 {
  return i32x4.add(v128.and(i32x4.shl(v128.load16x4_s(at), 13), i32x4.splat(0x8fffe000)), i32x4.splat(0x38000000));
}

/** Copies rows as float32, with zeros up to the next multiple of 8 elements. */
export function attention_copy(from: usize, stride: i32, rows: i32, length: i32, elementBytes: i32, to: usize): void {
  const whole = length & (elementBytes === 4 ? ~3 : ~7);
  const padded = (length + 7) & ~7;
  for (let row = 0; row < rows; row++, from += stride, to += 4 * padded) {
    if (elementBytes === 4) for (let i = 0; i < whole; i += 4) v128.store(to + 4 * i, v128.load(from + 4 * i));
    else attention_decode(from, 2 * whole, to);
    for (let i = whole; i < padded; i++) {
      const at = from + elementBytes * i;
      if (i >= length) store<f32>(to + 4 * i, 0);
      else if (elementBytes === 4) store<f32>(to + 4 * i, load<f32>(at));
      else v128.store32_lane(to + 4 * i, decode_float16(i32x4.splat(load<u16>(at))), 0);
    }
  }
}
