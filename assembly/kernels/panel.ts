// The inner loops of packed matrix products. Weights come in panels of 8 columns, each holding all of the summed axis,
// which is counted in 32-bit words: one float32, or two int16. Results are written in whole panels.
//
// These functions are small, because a host can switch to optimised code only between calls. They are exported so that
// the optimiser does not inline them. Every sum runs in the order of the axis, whichever function computes it.
// Hot loops test at their end: V8 computes what is constant in any other loop anew each time round.

import { readAhead } from "./ahead";
import { bounded, isBounded, splatBits } from "./finish";

/** As a step, it says that the rows are as `interleave_rows` wrote them. */
export const INTERLEAVED: usize = 1;

/** From one word to the next, in a row that fills no tile. */
export function stepAlone(step: usize): usize {
  return step === INTERLEAVED ? 4 : step;
}

/**
 * Interleaves each four rows word by word, so that a tile reads them through one pointer: the loop is bound by how many
 * instructions it has. Remaining rows are copied as they are.
 */
export function interleave_rows(a: usize, aStride: usize, rows: i32, words: i32, to: usize): void {
  for (; rows >= 4; rows -= 4, a += 4 * aStride) {
    let from = a;
    for (const end = to + 16 * (words & ~3); to !== end; to += 64, from += 16) {
      const r0 = v128.load(from);
      const r1 = v128.load(from + aStride);
      const r2 = v128.load(from + 2 * aStride);
      const r3 = v128.load(from + 3 * aStride);
      storeColumns(to, i32x4.shuffle(r0, r1, 0, 4, 1, 5), i32x4.shuffle(r2, r3, 0, 4, 1, 5));
      storeColumns(to + 32, i32x4.shuffle(r0, r1, 2, 6, 3, 7), i32x4.shuffle(r2, r3, 2, 6, 3, 7));
    }
    for (let at = 0; at < 4 * (words & 3); at++, to += 4)
      store<u32>(to, load<u32>(from + (at & 3) * aStride + (at & ~3)));
  }
  for (; rows > 0; rows--, a += aStride, to += 4 * words) memory.copy(to, a, 4 * words);
}

/** The same even address, which V8 then knows to have 32 bits. It widens a parameter anew each time round a loop. */
export function narrowed(address: usize): usize {
  return address & ~1;
}

function storeColumns(at: usize, upper: v128, lower: v128): void {
  storePair(at, i64x2.shuffle(upper, lower, 0, 2), i64x2.shuffle(upper, lower, 1, 3));
}

export function multiplyAdd<T>(sum: v128, a: v128, b: v128): v128 {
  return isFloat<T>() ? f32x4.add(sum, f32x4.mul(a, b)) : i32x4.add(sum, i32x4.dot_i16x8_s(a, b));
}

export function storePair(at: usize, left: v128, right: v128): void {
  v128.store(at, left);
  v128.store(at, right, 16);
}

export function addPair(at: usize, left: v128, right: v128): void {
  storePair(at, f32x4.add(v128.load(at), left), f32x4.add(v128.load(at, 16), right));
}

/**
 * Four rows times one panel, in 8 accumulators: with the 6 loads and a product, all the registers there are.
 * The sums start from the rows at `initial`, or from zero if that is 0.
 */
export function multiplyTile<T>(
  a0: usize,
  aStride: usize,
  step: usize,
  words: i32,
  b: usize,
  initial: usize,
  initialStride: usize,
  c: usize,
  cStride: usize,
  clamps: bool,
  lowBits: i32,
  highBits: i32,
  interleaved: bool = false,
  readsAhead: bool = false,
  ahead: usize = 0,
  pace: usize = 0,
): void {
  let c00 = initial ? v128.load(initial) : i32x4.splat(0);
  let c01 = initial ? v128.load(initial, 16) : c00;
  let c10 = c00;
  let c11 = c01;
  let c20 = c00;
  let c21 = c01;
  let c30 = c00;
  let c31 = c01;
  if (initialStride) {
    c10 = v128.load(initial + initialStride);
    c11 = v128.load(initial + initialStride, 16);
    c20 = v128.load(initial + 2 * initialStride);
    c21 = v128.load(initial + 2 * initialStride, 16);
    c30 = v128.load(initial + 3 * initialStride);
    c31 = v128.load(initial + 3 * initialStride, 16);
  }
  const a1 = a0 + aStride;
  const a2 = a1 + aStride;
  const a3 = a2 + aStride;
  const end = interleaved ? a0 + 16 * words : b + 32 * words;
  // One moving offset is a tenth faster than four moving pointers.
  let offset: usize = 0;
  a0 = interleaved ? narrowed(a0) : a0;
  b = interleaved ? narrowed(b) : b;
  do {
    const turn = unrolled(8);
    if (readsAhead && turn === 0) ahead = readAhead(ahead, pace);
    const b0 = v128.load(b, 32 * turn);
    const b1 = v128.load(b, 32 * turn + 16);
    const x0 = v128.load32_splat(interleaved ? a0 : a0 + offset);
    c00 = multiplyAdd<T>(c00, x0, b0);
    c01 = multiplyAdd<T>(c01, x0, b1);
    const x1 = interleaved ? v128.load32_splat(a0, 4) : v128.load32_splat(a1 + offset);
    c10 = multiplyAdd<T>(c10, x1, b0);
    c11 = multiplyAdd<T>(c11, x1, b1);
    const x2 = interleaved ? v128.load32_splat(a0, 8) : v128.load32_splat(a2 + offset);
    c20 = multiplyAdd<T>(c20, x2, b0);
    c21 = multiplyAdd<T>(c21, x2, b1);
    const x3 = interleaved ? v128.load32_splat(a0, 12) : v128.load32_splat(a3 + offset);
    c30 = multiplyAdd<T>(c30, x3, b0);
    c31 = multiplyAdd<T>(c31, x3, b1);
    if (!interleaved) {
      // Copies gain nothing here, where every row needs an address of its own.
      offset += step;
      b += 32;
      continue;
    }
    a0 += 16;
    if (turn === 7) b += 256;
  } while ((interleaved ? a0 : b) !== end);
  if (clamps) {
    // Made here, so that they hold no registers during the loop.
    const low = splatBits(lowBits);
    const high = splatBits(highBits);
    c00 = bounded(c00, low, high);
    c01 = bounded(c01, low, high);
    c10 = bounded(c10, low, high);
    c11 = bounded(c11, low, high);
    c20 = bounded(c20, low, high);
    c21 = bounded(c21, low, high);
    c30 = bounded(c30, low, high);
    c31 = bounded(c31, low, high);
  }
  storePair(c, c00, c01);
  storePair(c + cStride, c10, c11);
  storePair(c + 2 * cStride, c20, c21);
  storePair(c + 3 * cStride, c30, c31);
}

/** `rows` is a multiple of 4. */
function panel<T>(
  interleaved: bool,
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  words: i32,
  b: usize,
  initial: usize,
  initialStride: usize,
  c: usize,
  cStride: usize,
  low: i32,
  high: i32,
): void {
  const clamps = isFloat<T>() && isBounded(low, high);
  do {
    inline.always(
      multiplyTile<T>(a, aStride, step, words, b, initial, initialStride, c, cStride, clamps, low, high, interleaved),
    );
    a += 4 * aStride;
    initial += 4 * initialStride;
    c += 4 * cStride;
    rows -= 4;
  } while (rows);
}

/** One row times two panels, which keeps enough sums under way. They lie `apart` panels apart, which is 0 for a lone one. */
function row<T>(
  a: usize,
  step: usize,
  words: i32,
  b0: usize,
  b1: usize,
  apart: i32,
  initial: usize,
  c: usize,
  low: i32,
  high: i32,
): void {
  const end = b0 + 32 * words;
  const second = 32 * apart;
  let c00 = initial ? v128.load(initial) : i32x4.splat(0);
  let c01 = initial ? v128.load(initial, 16) : c00;
  let c10 = initial ? v128.load(initial + second) : c00;
  let c11 = initial ? v128.load(initial + second, 16) : c00;
  do {
    const x = v128.load32_splat(a);
    c00 = multiplyAdd<T>(c00, x, v128.load(b0));
    c01 = multiplyAdd<T>(c01, x, v128.load(b0, 16));
    c10 = multiplyAdd<T>(c10, x, v128.load(b1));
    c11 = multiplyAdd<T>(c11, x, v128.load(b1, 16));
    a += step;
    b0 += 32;
    b1 += 32;
  } while (b0 !== end);
  if (isFloat<T>()) {
    const lows = splatBits(low);
    const highs = splatBits(high);
    c00 = bounded(c00, lows, highs);
    c01 = bounded(c01, lows, highs);
    c10 = bounded(c10, lows, highs);
    c11 = bounded(c11, lows, highs);
  }
  storePair(c, c00, c01);
  storePair(c + second, c10, c11);
}

export function gemm_panel_f32(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  words: i32,
  b: usize,
  initial: usize,
  initialStride: usize,
  c: usize,
  cStride: usize,
  low: i32,
  high: i32,
): void {
  inline.always(panel<f32>(false, a, aStride, step, rows, words, b, initial, initialStride, c, cStride, low, high));
}

export function interleaved_panel_f32(
  a: usize,
  aStride: usize,
  rows: i32,
  words: i32,
  b: usize,
  initial: usize,
  initialStride: usize,
  c: usize,
  cStride: usize,
  low: i32,
  high: i32,
): void {
  inline.always(panel<f32>(true, a, aStride, 0, rows, words, b, initial, initialStride, c, cStride, low, high));
}

export function gemm_panel_i16(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  words: i32,
  b: usize,
  initial: usize,
  initialStride: usize,
  c: usize,
  cStride: usize,
): void {
  inline.always(panel<i32>(false, a, aStride, step, rows, words, b, initial, initialStride, c, cStride, 0, 0));
}

export function interleaved_panel_i16(
  a: usize,
  aStride: usize,
  rows: i32,
  words: i32,
  b: usize,
  initial: usize,
  initialStride: usize,
  c: usize,
  cStride: usize,
): void {
  inline.always(panel<i32>(true, a, aStride, 0, rows, words, b, initial, initialStride, c, cStride, 0, 0));
}

export function gemm_row_f32(
  a: usize,
  step: usize,
  words: i32,
  b0: usize,
  b1: usize,
  apart: i32,
  initial: usize,
  c: usize,
  low: i32,
  high: i32,
): void {
  inline.always(row<f32>(a, step, words, b0, b1, apart, initial, c, low, high));
}

export function gemm_row_i16(
  a: usize,
  step: usize,
  words: i32,
  b0: usize,
  b1: usize,
  apart: i32,
  initial: usize,
  c: usize,
): void {
  inline.always(row<i32>(a, step, words, b0, b1, apart, initial, c, 0, 0));
}
