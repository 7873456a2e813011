// Integer products on codes of 8 bits, which are multiplied as they lie in memory.
//
// Each 16 bits hold an unsigned code of a left column, and above it a signed code of a right one. A dot product with
// them whole gives the left sum plus 256 times the right one, which is taken off afterwards: sums wrap around, so that
// is exact. The zero points come out as their product with each row's total.

import { leadingRows } from "../gemm";
import { INTERLEAVED, narrowed, storePair } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { Codes, pairAt } from "./codes";
import { dot, laneSum } from "./widened";

/** The sum of each row of int16. */
export function row_totals(a: usize, aStride: usize, step: usize, rows: i32, pairs: i32, to: usize): void {
  for (; step === INTERLEAVED && rows >= 4; rows -= 4, a += 4 * aStride, to += 16) {
    let sums = i32x4.splat(0);
    for (let at = a, end = a + 16 * pairs; at !== end; at += 16)
      sums = i32x4.add(sums, i32x4.extadd_pairwise_i16x8_s(v128.load(at)));
    v128.store(to, sums);
  }
  for (; rows > 0; rows--, a += aStride, to += 4) {
    let sums = i32x4.splat(0);
    let at = a;
    for (const whole = a + 4 * (pairs & ~3); at !== whole; at += 16)
      sums = i32x4.add(sums, i32x4.extadd_pairwise_i16x8_s(v128.load(at)));
    for (const end = a + 4 * pairs; at !== end; at += 4)
      sums = i32x4.add(sums, i32x4.extadd_pairwise_i16x8_s(v128.load32_zero(at)));
    store<i32>(to, laneSum(sums));
  }
}

/** What the zero points add to the right sums of a row with this total. */
function rightStart(zeros: usize, total: v128): v128 {
  return i32x4.mul(total, i32x4.sub(i32x4.splat(128), v128.load(zeros, 16)));
}

function mixedStart(zeros: usize, total: v128, right: v128): v128 {
  return i32x4.sub(i32x4.shl(right, 8), i32x4.mul(total, v128.load(zeros)));
}

function storeApart(c: usize, mixed: v128, right: v128): void {
  storePair(c, i32x4.sub(mixed, i32x4.shl(right, 8)), right);
}

/** One panel in tiles of four rows, as in panel.ts. */
function tiles(
  interleaved: bool,
  a: usize,
  aStride: usize,
  rows: i32,
  totals: usize,
  panel: usize,
  pairs: i32,
  zeros: usize,
  c: usize,
  cStride: usize,
): void {
  do {
    let c01 = rightStart(zeros, v128.load32_splat(totals));
    let c00 = mixedStart(zeros, v128.load32_splat(totals), c01);
    let c11 = rightStart(zeros, v128.load32_splat(totals, 4));
    let c10 = mixedStart(zeros, v128.load32_splat(totals, 4), c11);
    let c21 = rightStart(zeros, v128.load32_splat(totals, 8));
    let c20 = mixedStart(zeros, v128.load32_splat(totals, 8), c21);
    let c31 = rightStart(zeros, v128.load32_splat(totals, 12));
    let c30 = mixedStart(zeros, v128.load32_splat(totals, 12), c31);
    let at = narrowed(a);
    let b = narrowed(panel);
    const end = at + (interleaved ? 16 : 4) * pairs;
    do {
      const turn = unrolled(8);
      const both = v128.load(b, 16 * turn);
      const right = i16x8.shr_s(both, 8);
      const x0 = v128.load32_splat(at);
      c00 = dot(c00, x0, both);
      c01 = dot(c01, x0, right);
      const x1 = interleaved ? v128.load32_splat(at, 4) : v128.load32_splat(at + aStride);
      c10 = dot(c10, x1, both);
      c11 = dot(c11, x1, right);
      const x2 = interleaved ? v128.load32_splat(at, 8) : v128.load32_splat(at + 2 * aStride);
      c20 = dot(c20, x2, both);
      c21 = dot(c21, x2, right);
      const x3 = interleaved ? v128.load32_splat(at, 12) : v128.load32_splat(at + 3 * aStride);
      c30 = dot(c30, x3, both);
      c31 = dot(c31, x3, right);
      at += interleaved ? 16 : 4;
      if (turn === 7) b += 128;
    } while (at !== end);
    storeApart(c, c00, c01);
    storeApart(c + cStride, c10, c11);
    storeApart(c + 2 * cStride, c20, c21);
    storeApart(c + 3 * cStride, c30, c31);
    a += 4 * aStride;
    c += 4 * cStride;
    totals += 16;
    rows -= 4;
  } while (rows);
}

export function gemm_panel_u8(
  a: usize,
  aStride: usize,
  rows: i32,
  totals: usize,
  panel: usize,
  pairs: i32,
  zeros: usize,
  c: usize,
  cStride: usize,
): void {
  inline.always(tiles(false, a, aStride, rows, totals, panel, pairs, zeros, c, cStride));
}

export function interleaved_panel_u8(
  a: usize,
  aStride: usize,
  rows: i32,
  totals: usize,
  panel: usize,
  pairs: i32,
  zeros: usize,
  c: usize,
  cStride: usize,
): void {
  inline.always(tiles(true, a, aStride, rows, totals, panel, pairs, zeros, c, cStride));
}

/** One row times panels that follow each other. */
export function gemm_row_u8(
  row: usize,
  total: usize,
  first: usize,
  pairs: i32,
  panels: i32,
  zeros: usize,
  c: usize,
): void {
  let b = narrowed(first);
  do {
    let right = rightStart(zeros, v128.load32_splat(total));
    let mixed = mixedStart(zeros, v128.load32_splat(total), right);
    let a = narrowed(row);
    const end = b + 16 * pairs;
    for (const whole = b + 16 * (pairs & 3); b !== whole; a += 4, b += 16) {
      mixed = dot(mixed, v128.load32_splat(a), v128.load(b));
      right = dot(right, v128.load32_splat(a), i16x8.shr_s(v128.load(b), 8));
    }
    if (pairs > 3) {
      do {
        const x0 = v128.load32_splat(a);
        const x1 = v128.load32_splat(a, 4);
        const x2 = v128.load32_splat(a, 8);
        const x3 = v128.load32_splat(a, 12);
        const w0 = v128.load(b);
        const w1 = v128.load(b, 16);
        const w2 = v128.load(b, 32);
        const w3 = v128.load(b, 48);
        mixed = i32x4.add(mixed, dot(dot(dot(i32x4.dot_i16x8_s(x0, w0), x1, w1), x2, w2), x3, w3));
        const early = dot(i32x4.dot_i16x8_s(x0, i16x8.shr_s(w0, 8)), x1, i16x8.shr_s(w1, 8));
        right = i32x4.add(right, dot(dot(early, x2, i16x8.shr_s(w2, 8)), x3, i16x8.shr_s(w3, 8)));
        a += 16;
        b += 64;
      } while (b !== end);
    }
    storeApart(c, mixed, right);
    zeros += 32;
    c += 32;
  } while (--panels);
}

/** As `gemm_i16`, for rows whose words follow each other or are interleaved. `totals` is what `row_totals` wrote. */
export function gemm_codes_i16(
  a: usize,
  aStride: usize,
  step: usize,
  rows: i32,
  totals: usize,
  codes: Codes,
  panels: i32,
  c: usize,
  cStride: usize,
): void {
  const whole = rows & ~3;
  const pairs = codes.pairs;
  for (let top = 0; top < whole; ) {
    const count = top ? whole - top : leadingRows(whole, pairs, panels);
    const from = a + top * aStride;
    const own = totals + 4 * top;
    for (let p = 0; p < panels; p++) {
      const panel = pairAt(codes, p, 0);
      const zeros = codes.zeros + 32 * p;
      const to = c + top * cStride + 32 * p;
      if (step === INTERLEAVED) interleaved_panel_u8(from, aStride, count, own, panel, pairs, zeros, to, cStride);
      else gemm_panel_u8(from, aStride, count, own, panel, pairs, zeros, to, cStride);
    }
    top += count;
  }
  for (let r = whole; r < rows; r++)
    gemm_row_u8(a + r * aStride, totals + 4 * r, codes.first, pairs, panels, codes.zeros, c + r * cStride);
}
