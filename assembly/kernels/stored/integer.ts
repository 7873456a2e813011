// Integer products on codes of 8 bits, which are multiplied as they lie in memory.
//
// Each 16 bits hold an unsigned code of a left column, and above it a signed code of a right one. A dot product with
// them whole gives the left sum plus 256 times the right one, which is taken off afterwards: sums wrap around, so that
// is exact. The zero points come out as their product with each row's total.

import { following, paceOf, readAhead } from "../ahead";
import { leadingRows } from "../gemm";
import { INTERLEAVED, narrowed, storePair } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { Codes, pairAt, splitsStreams } from "./codes";
import { dot, fourDots, laneSum } from "./widened";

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
export function rightStart(zeros: usize, total: v128): v128 {
  return i32x4.mul(total, i32x4.sub(i32x4.splat(128), v128.load(zeros, 16)));
}

function mixedStart(zeros: usize, total: v128, right: v128): v128 {
  return i32x4.sub(i32x4.shl(right, 8), i32x4.mul(total, v128.load(zeros)));
}

function storeApart(c: usize, mixed: v128, right: v128): void {
  storePair(c, i32x4.sub(mixed, i32x4.shl(right, 8)), right);
}

/** Fewer rows would read ahead faster than a processor fetches, and leading rows serve them better. */
const FEWEST_AHEAD: i32 = 12;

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
  const pace = interleaved && rows >= FEWEST_AHEAD ? paceOf((64 * pairs) / rows, pairs) : 0;
  let ahead = following(panel, 16 * pairs);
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
      if (interleaved && turn === 0) ahead = readAhead(ahead, pace);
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

function upper(codes: v128): v128 {
  return i16x8.shr_s(codes, 8);
}

/** One row times one panel. */
export function gemm_panel_row_u8(row: usize, total: usize, codes: Codes, panel: i32, c: usize): void {
  const totals = v128.load32_splat(total);
  const zeros = codes.zeros + 32 * panel;
  let right = rightStart(zeros, totals);
  let mixed = mixedStart(zeros, totals, right);
  let b = narrowed(pairAt(codes, panel, 0));
  let a = narrowed(row);
  const end = a + 4 * codes.pairs;
  for (const odd = a + 4 * (codes.pairs & 3); a !== odd; a += 4, b += 16) {
    mixed = dot(mixed, v128.load32_splat(a), v128.load(b));
    right = dot(right, v128.load32_splat(a), upper(v128.load(b)));
  }
  if (a !== end) {
    do {
      const turn = unrolled(4);
      const w0 = v128.load(b, 64 * turn);
      const w1 = v128.load(b, 64 * turn + 16);
      const w2 = v128.load(b, 64 * turn + 32);
      const w3 = v128.load(b, 64 * turn + 48);
      const x0 = v128.load32_splat(a);
      const x1 = v128.load32_splat(a, 4);
      const x2 = v128.load32_splat(a, 8);
      const x3 = v128.load32_splat(a, 12);
      mixed = i32x4.add(mixed, inline.always(fourDots(x0, x1, x2, x3, w0, w1, w2, w3)));
      right = i32x4.add(right, inline.always(fourDots(x0, x1, x2, x3, upper(w0), upper(w1), upper(w2), upper(w3))));
      a += 16;
      if (turn === 3) b += 256;
    } while (a !== end);
  }
  storeApart(c + 32 * panel, mixed, right);
}

/** One row times four panels, which need not differ. */
export function gemm_row_u8(
  row: usize,
  total: usize,
  codes: Codes,
  p0: i32,
  p1: i32,
  p2: i32,
  p3: i32,
  c: usize,
): void {
  const totals = v128.load32_splat(total);
  const zeros = codes.zeros;
  let right0 = rightStart(zeros + 32 * p0, totals);
  let mixed0 = mixedStart(zeros + 32 * p0, totals, right0);
  let right1 = rightStart(zeros + 32 * p1, totals);
  let mixed1 = mixedStart(zeros + 32 * p1, totals, right1);
  let right2 = rightStart(zeros + 32 * p2, totals);
  let mixed2 = mixedStart(zeros + 32 * p2, totals, right2);
  let right3 = rightStart(zeros + 32 * p3, totals);
  let mixed3 = mixedStart(zeros + 32 * p3, totals, right3);
  const panelBytes = 16 * codes.pairs;
  let b0 = narrowed(codes.first + p0 * panelBytes);
  let b1 = narrowed(codes.first + p1 * panelBytes);
  let b2 = narrowed(codes.first + p2 * panelBytes);
  let b3 = narrowed(codes.first + p3 * panelBytes);
  let a = narrowed(row);
  const end = a + 4 * codes.pairs;
  do {
    const turn = unrolled(8);
    const x = v128.load32_splat(a);
    const w0 = v128.load(b0, 16 * turn);
    mixed0 = dot(mixed0, x, w0);
    right0 = dot(right0, x, i16x8.shr_s(w0, 8));
    const w1 = v128.load(b1, 16 * turn);
    mixed1 = dot(mixed1, x, w1);
    right1 = dot(right1, x, i16x8.shr_s(w1, 8));
    const w2 = v128.load(b2, 16 * turn);
    mixed2 = dot(mixed2, x, w2);
    right2 = dot(right2, x, i16x8.shr_s(w2, 8));
    const w3 = v128.load(b3, 16 * turn);
    mixed3 = dot(mixed3, x, w3);
    right3 = dot(right3, x, i16x8.shr_s(w3, 8));
    a += 4;
    if (turn === 7) {
      b0 += 128;
      b1 += 128;
      b2 += 128;
      b3 += 128;
    }
  } while (a !== end);
  storeApart(c + 32 * p0, mixed0, right0);
  storeApart(c + 32 * p1, mixed1, right1);
  storeApart(c + 32 * p2, mixed2, right2);
  storeApart(c + 32 * p3, mixed3, right3);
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
    const count =
      top || (step === INTERLEAVED && whole >= FEWEST_AHEAD) ? whole - top : leadingRows(whole, pairs, panels);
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
  if (!splitsStreams()) {
    for (let p = 0; p < panels; p++)
      for (let r = whole; r < rows; r++) gemm_panel_row_u8(a + r * aStride, totals + 4 * r, codes, p, c + r * cStride);
    return;
  }
  const apart = (panels + 3) >> 2;
  // It stands in for the panels past it.
  const last = panels - 1;
  for (let p = 0; p < apart; p++) {
    const p1 = min(p + apart, last);
    const p2 = min(p + 2 * apart, last);
    const p3 = min(p + 3 * apart, last);
    for (let r = whole; r < rows; r++)
      gemm_row_u8(a + r * aStride, totals + 4 * r, codes, p, p1, p2, p3, c + r * cStride);
  }
}
