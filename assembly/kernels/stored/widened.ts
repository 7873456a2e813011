// Products on weights that stay in memory as float16 or as codes. Many rows share a stretch of one panel that is widened
// at `work`, and give the same bits as the plain product. Fewer than four are bound by memory, and read the weights as
// they are.

import { bounded, INFINITY, NEGATIVE_INFINITY, splatBits } from "../finish";
import { stretch } from "../gemm";
import { narrowed, stepAlone, storePair } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { Codes, widen_choices_f32, widen_codes_f32 } from "./codes";

/** The words of a panel that `work` holds. */
export const STRETCH: i32 = 512;

/** The high halves of eight float32 that are 2^-112 times the given float16. */
function highHalves(halves: v128, fields: v128, exponent: v128, top: v128): v128 {
  const special = i16x8.eq(v128.and(halves, exponent), exponent);
  return v128.or(v128.and(i16x8.shr_s(halves, 3), fields), v128.and(special, top));
}

/** With `multiplies`, adds one row's products to the sums at `to`. Otherwise writes the panel there as float32. */
function halves(multiplies: bool, a: usize, step: usize, words: i32, b: usize, to: usize): void {
  const fields = i16x8.splat(<i16>0x8fff);
  const exponent = i16x8.splat(0x7c00);
  const top = i16x8.splat(0x7000);
  const factor = i32x4.splat(0x77800000);
  let leftSums = v128.load(to);
  let rightSums = v128.load(to, 16);
  const end = b + 16 * words;
  do {
    const given = v128.load(b);
    const lows = i16x8.shl(given, 13);
    const highs = inline.always(highHalves(given, fields, exponent, top));
    const left = f32x4.mul(i16x8.shuffle(lows, highs, 0, 8, 1, 9, 2, 10, 3, 11), factor);
    const right = f32x4.mul(i16x8.shuffle(lows, highs, 4, 12, 5, 13, 6, 14, 7, 15), factor);
    if (multiplies) {
      const x = v128.load32_splat(a);
      leftSums = f32x4.add(leftSums, f32x4.mul(x, left));
      rightSums = f32x4.add(rightSums, f32x4.mul(x, right));
      a += step;
    } else {
      v128.store(to, left);
      v128.store(to, right, 16);
      to += 32;
    }
    b += 16;
  } while (b !== end);
  if (!multiplies) return;
  v128.store(to, leftSums);
  v128.store(to, rightSums, 16);
}

export function widen_f16(words: i32, b: usize, to: usize): void {
  inline.always(halves(false, 0, 0, words, b, to));
}

function evenColumns(c: usize): v128 {
  return f32x4.shuffle(v128.load(c), v128.load(c, 16), 0, 2, 4, 6);
}

function oddColumns(c: usize): v128 {
  return f32x4.shuffle(v128.load(c), v128.load(c, 16), 1, 3, 5, 7);
}

function storeColumns(c: usize, even: v128, odd: v128): void {
  storePair(c, f32x4.shuffle(even, odd, 0, 4, 1, 5), f32x4.shuffle(even, odd, 2, 6, 3, 7));
}

/** A finite number less itself has no bits. */
function overflows(even: v128, odd: v128): v128 {
  return v128.or(f32x4.sub(even, even), f32x4.sub(odd, odd));
}

/**
 * The same products for two panels, where all is finite, which lets the row be scaled in place of the weights. Says
 * whether it was. Even and odd columns are summed apart, so that no weight has to change its lane.
 */
export function finite_row_f16(a: usize, step: usize, words: i32, b0: usize, b1: usize, c0: usize, c1: usize): bool {
  const fields = i32x4.splat(0x8fffe000);
  // A dot product with this extends a lane's low half and shifts it, in one instruction.
  const lowHalf = i32x4.splat(1 << 13);
  const factor = i32x4.splat(0x77800000);
  let even0 = evenColumns(c0);
  let odd0 = oddColumns(c0);
  let even1 = evenColumns(c1);
  let odd1 = oddColumns(c1);
  let most = i32x4.splat(0);
  b0 = narrowed(b0);
  b1 = narrowed(b1);
  do {
    const turn = unrolled(4);
    const v = v128.load(b0, 16 * turn);
    const w = v128.load(b1, 16 * turn);
    const x = f32x4.mul(v128.load32_splat(a), factor);
    even0 = f32x4.add(even0, f32x4.mul(x, v128.and(i32x4.dot_i16x8_s(v, lowHalf), fields)));
    odd0 = f32x4.add(odd0, f32x4.mul(x, v128.and(i32x4.shr_s(v, 3), fields)));
    even1 = f32x4.add(even1, f32x4.mul(x, v128.and(i32x4.dot_i16x8_s(w, lowHalf), fields)));
    odd1 = f32x4.add(odd1, f32x4.mul(x, v128.and(i32x4.shr_s(w, 3), fields)));
    most = i16x8.max_u(most, i16x8.max_u(i16x8.add(v, v), i16x8.add(w, w)));
    a += step;
    if (turn === 3) {
      b0 += 64;
      b1 += 64;
    }
  } while (--words);
  const specials = i16x8.ge_u(most, i16x8.splat(<i16>0xf800));
  if (v128.any_true(v128.or(specials, v128.or(overflows(even0, odd0), overflows(even1, odd1))))) return false;
  storeColumns(c0, even0, odd0);
  storeColumns(c1, even1, odd1);
  return true;
}

export function gemm_row_f16(a: usize, step: usize, words: i32, b: usize, c: usize): void {
  inline.always(halves(true, a, step, words, b, c));
}

/** Pairs each panel with one far from it, as gemm.ts does. */
function loneRows(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  words: i32,
  b: usize,
  panels: i32,
  c: usize,
  cStride: usize,
): void {
  const half = (panels + 1) >> 1;
  for (let p = 0; p < half; p++, b += 16 * words, c += 32) {
    const apart = p + half < panels ? half : 0;
    const other = b + 16 * words * apart;
    for (let r = 0; r < rows; r++) {
      const row = a + r * aStride;
      const sums = c + r * cStride;
      if (finite_row_f16(row, step, words, b, other, sums, sums + 32 * apart)) continue;
      gemm_row_f16(row, step, words, b, sums);
      if (apart) gemm_row_f16(row, step, words, other, sums + 32 * apart);
    }
  }
}

/** Starts the sums of a block at the bias, or at zero. */
export function startSums(rows: i32, panels: i32, c: usize, cStride: usize, bias: usize): void {
  for (const end = c + rows * cStride; c !== end; c += cStride) {
    for (let at = 0; at < 32 * panels; at += 16) v128.store(c + at, bias ? v128.load(bias + at) : i32x4.splat(0));
  }
}

export function boundSums(rows: i32, panels: i32, c: usize, cStride: usize, low: i32, high: i32): void {
  if (low === NEGATIVE_INFINITY && high === INFINITY) return;
  const lows = splatBits(low);
  const highs = splatBits(high);
  for (const end = c + rows * cStride; c !== end; c += cStride) {
    for (let at = 0; at < 32 * panels; at += 16) v128.store(c + at, bounded(v128.load(c + at), lows, highs));
  }
}

/** Adds the products with a widened stretch to the sums at `c`. */
function addStretch(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  done: i32,
  words: i32,
  work: usize,
  c: usize,
  cStride: usize,
): void {
  stretch<f32>(a, aStride, step, rows, done, words, work, 0, 1, c, cStride, c, cStride, NEGATIVE_INFINITY, INFINITY);
}

/** As `gemm_f32`, on panels of float16. */
export function gemm_f16(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  words: i32,
  b: usize,
  panels: i32,
  c: usize,
  cStride: usize,
  bias: usize,
  low: i32,
  high: i32,
  work: usize,
): void {
  startSums(rows, panels, c, cStride, bias);
  const whole = rows & ~3;
  // They go first, because they hide the wait for memory better than widening does.
  loneRows(a + whole * aStride, aStride, stepAlone(step), rows & 3, words, b, panels, c + whole * cStride, cStride);
  for (let p = 0; whole && p < panels; p++) {
    for (let done = 0; done < words; done += STRETCH) {
      const count = min(STRETCH, words - done);
      widen_f16(count, b + 16 * (p * words + done), work);
      addStretch(a, aStride, step, whole, done, count, work, c + 32 * p, cStride);
    }
  }
  boundSums(rows, panels, c, cStride, low, high);
}

/** As `gemm_f32`, on codes. */
export function gemm_codes_f32(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  words: i32,
  codes: Codes,
  panels: i32,
  c: usize,
  cStride: usize,
  bias: usize,
  low: i32,
  high: i32,
  work: usize,
): void {
  startSums(rows, panels, c, cStride, bias);
  const run = min(1 << codes.blockShift, STRETCH / 2);
  for (let done = 0; done < words; done += STRETCH) {
    const count = min(STRETCH, words - done);
    const pairs = (count + 1) >> 1;
    for (let p = 0; p < panels; p++) {
      for (let pair = 0; pair < pairs; pair += run) {
        const length = min(run, pairs - pair);
        if (codes.table) widen_choices_f32(codes, p, done / 2 + pair, length, work + 64 * pair);
        else widen_codes_f32(codes, p, done / 2 + pair, length, work + 64 * pair);
      }
      addStretch(a, aStride, step, rows, done, count, work, c + 32 * p, cStride);
    }
  }
  boundSums(rows, panels, c, cStride, low, high);
}

export function dot(sum: v128, a: v128, b: v128): v128 {
  return i32x4.add(sum, i32x4.dot_i16x8_s(a, b));
}

export function fourDots(x0: v128, x1: v128, x2: v128, x3: v128, w0: v128, w1: v128, w2: v128, w3: v128): v128 {
  return dot(dot(dot(i32x4.dot_i16x8_s(x0, w0), x1, w1), x2, w2), x3, w3);
}

export function laneSum(sums: v128): i32 {
  const two = i32x4.add(sums, i32x4.shuffle(sums, sums, 2, 3, 0, 1));
  return i32x4.extract_lane(two, 0) + i32x4.extract_lane(two, 1);
}
