// Rounds rows of floats to integers, in groups that each have a scale and lie within one block of the weights.
//
// A group is a header of four words, then a word for each pair of elements: two int16, or two int8 twice over. The header
// holds minus the group's sum times the middle code, which sums over unsigned codes take on; its scale; and its sum as a
// float32. Four rows that fill a tile are interleaved word by word, so that one pointer reads them all.

import { SHIFTER } from "../lanes/exponential32";
import { laneSum } from "./widened";

export const HEADER_WORDS: usize = 4;
/** From one word of a row to the next, alone and in a tile. */
export const ALONE: usize = 4;
export const TILED: usize = 16;

/** The bits of 2^-100. As the least magnitude, it keeps a factor finite. */
export const LEAST: i32 = 0x0d800000;

/** The nearest integers lie in the low bits. */
export function shifted(x: v128, factor: v128): v128 {
  return f32x4.add(f32x4.mul(x, factor), f32x4.splat(SHIFTER));
}

export function nearest(x: v128, factor: v128): v128 {
  return i32x4.sub(shifted(x, factor), f32x4.splat(SHIFTER));
}

export function groupScale(header: usize, step: usize): v128 {
  return v128.load32_splat(header + step);
}

export function groupSum(header: usize, step: usize): v128 {
  return v128.load32_splat(header + 2 * step);
}

/** One group's share of four columns. `total` is the sum of its integers, and `scale` is theirs. */
export function share(hasZeros: bool, sums: v128, total: v128, scale: v128, zeros: v128, scales: v128): v128 {
  const steps = f32x4.convert_i32x4_s(sums);
  return f32x4.mul(hasZeros ? f32x4.sub(steps, f32x4.mul(total, zeros)) : steps, f32x4.mul(scale, scales));
}

/** With `isShort`, what lies from `end` on is zero and is not read. */
function fourFloats(isShort: bool, at: usize, end: usize): v128 {
  if (!isShort || at + 16 <= end) return v128.load(at);
  const first = at < end ? v128.load32_zero(at) : i32x4.splat(0);
  const two = at + 4 < end ? v128.load32_lane(at + 4, first, 1) : first;
  return at + 8 < end ? v128.load32_lane(at + 8, two, 2) : two;
}

/** `size` is a multiple of 8. */
function roundGroup(
  isShort: bool,
  from: usize,
  end: usize,
  size: i32,
  bits: i32,
  middle: i32,
  to: usize,
  step: usize,
): void {
  const last = from + 4 * size;
  // As integers, so that a NaN is the largest.
  let most = i32x4.splat(LEAST);
  let at = from;
  do {
    most = i32x4.max_s(most, f32x4.abs(inline.always(fourFloats(isShort, at, end))));
    at += 16;
  } while (at !== last);
  most = i32x4.max_s(most, i32x4.shuffle(most, most, 2, 3, 0, 1));
  most = i32x4.max_s(most, i32x4.shuffle(most, most, 1, 0, 3, 2));
  const largest = f32x4.extract_lane(most, 0);
  const limit = <f32>((1 << (bits - 1)) - 1);
  const factor = f32x4.splat(limit / largest);
  let sums = i32x4.splat(0);
  let out = to + HEADER_WORDS * step;
  at = from;
  do {
    const early = inline.always(nearest(fourFloats(isShort, at, end), factor));
    const late = inline.always(nearest(fourFloats(isShort, at + 16, end), factor));
    sums = i32x4.add(sums, i32x4.add(early, late));
    let words = i16x8.narrow_i32x4_s(early, late);
    if (bits === 8) {
      const bytes = i8x16.narrow_i16x8_s(words, words);
      words = i16x8.shuffle(bytes, bytes, 0, 0, 1, 1, 2, 2, 3, 3);
    }
    if (step === ALONE) v128.store(out, words);
    else {
      v128.store32_lane(out, words, 0);
      v128.store32_lane(out, words, 1, TILED);
      v128.store32_lane(out, words, 2, 2 * TILED);
      v128.store32_lane(out, words, 3, 3 * TILED);
    }
    at += 32;
    out += 4 * step;
  } while (at !== last);
  const sum = laneSum(sums);
  store<i32>(to, bits === 8 ? ((-sum * middle) & 0xffff) * 0x10001 : -sum * middle);
  // A NaN if the group holds one or an infinity, whatever the integers then are.
  store<f32>(to + step, largest / limit + (largest - largest));
  store<f32>(to + 2 * step, <f32>sum);
}

export function round_row(from: usize, depth: i32, group: i32, bits: i32, middle: i32, to: usize, step: usize): void {
  const end = from + 4 * depth;
  for (; depth >= group; depth -= group, from += 4 * group, to += step * (HEADER_WORDS + group / 2))
    inline.always(roundGroup(false, from, end, group, bits, middle, to, step));
  if (depth) roundGroup(true, from, end, group, bits, middle, to, step);
}

/** To integers of `bits`, for codes whose middle one is `middle`. Each row takes `rowBytes`. */
export function round_rows(
  a: usize,
  to: usize,
  rows: i32,
  depth: i32,
  group: i32,
  bits: i32,
  middle: i32,
  rowBytes: usize,
): void {
  for (let r = 0; r < rows; r++) {
    const place = r < (rows & ~3) ? (r & ~3) * rowBytes + 4 * (r & 3) : r * rowBytes;
    round_row(a + 4 * r * depth, depth, group, bits, middle, to + place, r < (rows & ~3) ? TILED : ALONE);
  }
}

/** The same for one tile of a batch of matrices. */
export function round_tile(
  a: usize,
  to: usize,
  rows: i32,
  depth: i32,
  group: i32,
  bits: i32,
  middle: i32,
  rowBytes: usize,
  task: i32,
): void {
  const tiles = (rows + 3) >> 2;
  const top = 4 * (task % tiles);
  const row = (task / tiles) * rows + top;
  round_rows(a + 4 * row * depth, to + row * rowBytes, min(4, rows - top), depth, group, bits, middle, rowBytes);
}
