// Float products with codes, on the 16-bit dot product, which multiplies twice as fast as float32 and is exact.
// Every function adds the same floats in the same order, so a row's result does not depend on the rows beside it.

import { addPair, narrowed } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { blockOffset, Codes, fieldMask, pairAt, widen_codes_i16 } from "./codes";
import { ALONE, groupScale, groupSum, HEADER_WORDS, TILED } from "./rounding";
import { boundSums, dot, STRETCH, startSums } from "./widened";

const STREAMS = 4;

/** One group's share of four columns. `total` is the sum of its integers, and `scale` is theirs. */
function share(hasZeros: bool, sums: v128, total: v128, scale: v128, zeros: v128, scales: v128): v128 {
  const steps = f32x4.convert_i32x4_s(sums);
  return f32x4.mul(hasZeros ? f32x4.sub(steps, f32x4.mul(total, zeros)) : steps, f32x4.mul(scale, scales));
}

/** The same for one row. `block` is the address of the columns' scales, and `toZeros` leads to their zeros. */
function rowShare(hasZeros: bool, sums: v128, total: v128, scale: v128, block: usize, toZeros: usize, at: usize): v128 {
  const scales = v128.load(block + at);
  return inline.always(
    share(hasZeros, sums, total, scale, hasZeros ? v128.load(block + toZeros + at) : scales, scales),
  );
}

/** For one row of a tile. */
function addShares(
  hasZeros: bool,
  left: v128,
  right: v128,
  header: usize,
  zeros: usize,
  leftScales: v128,
  rightScales: v128,
  c: usize,
): void {
  const scale = groupScale(header, TILED);
  const total = hasZeros ? groupSum(header, TILED) : scale;
  addPair(
    c,
    inline.always(share(hasZeros, left, total, scale, hasZeros ? v128.load(zeros) : scale, leftScales)),
    inline.always(share(hasZeros, right, total, scale, hasZeros ? v128.load(zeros, 16) : scale, rightScales)),
  );
}

/** Tiles of four rows times a widened stretch of one panel, which starts at pair `first`. */
function tiles(
  hasZeros: bool,
  left: usize,
  aStride: usize,
  rows: i32,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  first: i32,
  pairs: i32,
  widened: usize,
  c: usize,
  cStride: usize,
): void {
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const toZeros = codes.zeros - codes.scales;
  const blockShift = codes.blockShift;
  const blockBytes = codes.blockBytes;
  do {
    let a = narrowed(left);
    let weights = narrowed(widened);
    let pair = first;
    do {
      const header = a;
      a += HEADER_WORDS * TILED;
      const end = a + TILED * groupPairs;
      let b = weights;
      // The first pair starts the sums, which saves adding to zeros.
      const w0 = v128.load(b);
      const w1 = v128.load(b, 16);
      const y0 = v128.load32_splat(a);
      const y1 = v128.load32_splat(a, 4);
      const y2 = v128.load32_splat(a, 8);
      const y3 = v128.load32_splat(a, 12);
      let c00 = i32x4.dot_i16x8_s(y0, w0);
      let c01 = i32x4.dot_i16x8_s(y0, w1);
      let c10 = i32x4.dot_i16x8_s(y1, w0);
      let c11 = i32x4.dot_i16x8_s(y1, w1);
      let c20 = i32x4.dot_i16x8_s(y2, w0);
      let c21 = i32x4.dot_i16x8_s(y2, w1);
      let c30 = i32x4.dot_i16x8_s(y3, w0);
      let c31 = i32x4.dot_i16x8_s(y3, w1);
      a += TILED;
      do {
        const turn = unrolled(15);
        const b0 = v128.load(b, 32 * turn + 32);
        const b1 = v128.load(b, 32 * turn + 48);
        const x0 = v128.load32_splat(a);
        c00 = dot(c00, x0, b0);
        c01 = dot(c01, x0, b1);
        const x1 = v128.load32_splat(a, 4);
        c10 = dot(c10, x1, b0);
        c11 = dot(c11, x1, b1);
        const x2 = v128.load32_splat(a, 8);
        c20 = dot(c20, x2, b0);
        c21 = dot(c21, x2, b1);
        const x3 = v128.load32_splat(a, 12);
        c30 = dot(c30, x3, b0);
        c31 = dot(c31, x3, b1);
        a += TILED;
        if (turn === 14) b += 32 * 15;
      } while (a !== end);
      weights += 32 * groupPairs;
      const block = scales + blockBytes * (pair >> blockShift);
      const zeros = block + toZeros;
      const s0 = v128.load(block);
      const s1 = v128.load(block, 16);
      inline.always(addShares(hasZeros, c00, c01, header, zeros, s0, s1, c));
      inline.always(addShares(hasZeros, c10, c11, header + 4, zeros, s0, s1, c + cStride));
      inline.always(addShares(hasZeros, c20, c21, header + 8, zeros, s0, s1, c + 2 * cStride));
      inline.always(addShares(hasZeros, c30, c31, header + 12, zeros, s0, s1, c + 3 * cStride));
      pair += groupPairs;
    } while (pair < first + pairs);
    left += 4 * aStride;
    c += 4 * cStride;
    rows -= 4;
  } while (rows);
}

export function rounded_tiles(
  a: usize,
  aStride: usize,
  rows: i32,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  first: i32,
  pairs: i32,
  b: usize,
  c: usize,
  cStride: usize,
): void {
  if (codes.zeros) inline.always(tiles(true, a, aStride, rows, groupPairs, codes, panel, first, pairs, b, c, cStride));
  else inline.always(tiles(false, a, aStride, rows, groupPairs, codes, panel, first, pairs, b, c, cStride));
}

function addPanel(
  hasZeros: bool,
  left: v128,
  right: v128,
  header: usize,
  block: usize,
  toZeros: usize,
  c: usize,
): void {
  const scale = groupScale(header, ALONE);
  const total = groupSum(header, ALONE);
  addPair(
    c,
    inline.always(rowShare(hasZeros, left, total, scale, block, toZeros, 0)),
    inline.always(rowShare(hasZeros, right, total, scale, block, toZeros, 16)),
  );
}

/** One row times two panels of 2-bit codes. A field is only masked, and its sum shifted down afterwards. */
export function rounded_row_u2(a: usize, groupPairs: i32, codes: Codes, panel: i32, c: usize): void {
  const mask0 = i16x8.splat(<i16>fieldMask(codes));
  const mask1 = i16x8.shl(mask0, 2);
  const mask2 = i16x8.shl(mask1, 2);
  const mask3 = i16x8.shl(mask2, 2);
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const hasZeros = codes.zeros !== 0;
  const toZeros = codes.zeros - codes.scales;
  const blockShift = codes.blockShift;
  const byteShift = 4 * (panel & 2);
  const strip = pairAt(codes, panel, 0);
  const pairs = codes.pairs;
  let pair = 0;
  do {
    const header = a;
    let sum0 = v128.load32_splat(a);
    let sum1 = i32x4.shl(sum0, 2);
    let sum2 = i32x4.shl(sum0, 4);
    let sum3 = i32x4.shl(sum0, 6);
    a += HEADER_WORDS * ALONE;
    let b = strip + 16 * pair + codes.gap * (pair >> blockShift);
    const end = b + 16 * groupPairs;
    do {
      const v = i16x8.shr_u(v128.load(b), byteShift);
      const w = i16x8.shr_u(v128.load(b, 16), byteShift);
      const x = v128.load32_splat(a);
      const y = v128.load32_splat(a, 4);
      sum0 = dot(dot(sum0, x, v128.and(v, mask0)), y, v128.and(w, mask0));
      sum1 = dot(dot(sum1, x, v128.and(v, mask1)), y, v128.and(w, mask1));
      sum2 = dot(dot(sum2, x, v128.and(v, mask2)), y, v128.and(w, mask2));
      sum3 = dot(dot(sum3, x, v128.and(v, mask3)), y, v128.and(w, mask3));
      a += 8;
      b += 32;
    } while (b !== end);
    const block = scales + codes.blockBytes * (pair >> blockShift);
    inline.always(addPanel(hasZeros, sum0, i32x4.shr_s(sum1, 2), header, block, toZeros, c));
    inline.always(addPanel(hasZeros, i32x4.shr_s(sum2, 4), i32x4.shr_s(sum3, 6), header, block + 32, toZeros, c + 32));
    pair += groupPairs;
  } while (pair < pairs);
}

function lowestField(start: v128, fields: v128, above: v128): v128 {
  return i32x4.sub(i32x4.add(fields, start), i32x4.shl(above, 4));
}

/**
 * One row times strips of 4-bit codes, whose top field is signed. Nothing is masked: each sum takes a field with all
 * those above it, which come off afterwards, as in integer.ts.
 */
function nibbleRow(
  hasZeros: bool,
  row: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  apart: i32,
  panels: i32,
  c: usize,
): void {
  const toZeros = codes.zeros - codes.scales;
  const blockShift = codes.blockShift;
  const pairs = codes.pairs;
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const scalesApart = blockOffset(codes, apart, 0);
  const strip = pairAt(codes, panel, 0);
  const stripsApart = pairAt(codes, apart, 0) - codes.first;
  const last = c + 32 * panels;
  let header = narrowed(row);
  let pair = 0;
  do {
    let group = strip + 16 * pair + codes.gap * (pair >> blockShift);
    let block = scales + codes.blockBytes * (pair >> blockShift);
    let to = c + 32 * panel;
    do {
      let sum0 = i32x4.splat(0);
      let sum1 = sum0;
      let sum2 = sum0;
      let sum3 = sum0;
      let a = header + HEADER_WORDS * ALONE;
      let b = group;
      const end = b + 16 * groupPairs;
      do {
        const v = v128.load(b);
        const w = v128.load(b, 16);
        const x = v128.load32_splat(a);
        const y = v128.load32_splat(a, 4);
        sum0 = dot(dot(sum0, x, v), y, w);
        sum1 = dot(dot(sum1, x, i16x8.shr_s(v, 4)), y, i16x8.shr_s(w, 4));
        sum2 = dot(dot(sum2, x, i16x8.shr_s(v, 8)), y, i16x8.shr_s(w, 8));
        sum3 = dot(dot(sum3, x, i16x8.shr_s(v, 12)), y, i16x8.shr_s(w, 12));
        a += 8;
        b += 32;
      } while (b !== end);
      const start = v128.load32_splat(header);
      sum0 = lowestField(start, sum0, sum1);
      sum1 = lowestField(start, sum1, sum2);
      sum2 = lowestField(start, sum2, sum3);
      inline.always(addPanel(hasZeros, sum0, sum1, header, block, toZeros, to));
      inline.always(addPanel(hasZeros, sum2, sum3, header, block + 32, toZeros, to + 32));
      group += stripsApart;
      block += scalesApart;
      to += 32 * apart;
    } while (to < last);
    header += ALONE * (HEADER_WORDS + groupPairs);
    pair += groupPairs;
  } while (pair < pairs);
}

export function rounded_row_u4(
  a: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  apart: i32,
  panels: i32,
  c: usize,
): void {
  if (codes.zeros) inline.always(nibbleRow(true, a, groupPairs, codes, panel, apart, panels, c));
  else inline.always(nibbleRow(false, a, groupPairs, codes, panel, apart, panels, c));
}

function lowBytes(x0: v128, x1: v128, x2: v128, x3: v128, w0: v128, w1: v128, w2: v128, w3: v128, mask: v128): v128 {
  const early = dot(i32x4.dot_i16x8_s(x0, v128.and(w0, mask)), x1, v128.and(w1, mask));
  return dot(dot(early, x2, v128.and(w2, mask)), x3, v128.and(w3, mask));
}

function highBytes(x0: v128, x1: v128, x2: v128, x3: v128, w0: v128, w1: v128, w2: v128, w3: v128): v128 {
  const early = dot(i32x4.dot_i16x8_s(x0, i16x8.shr_u(w0, 8)), x1, i16x8.shr_u(w1, 8));
  return dot(dot(early, x2, i16x8.shr_u(w2, 8)), x3, i16x8.shr_u(w3, 8));
}

export function rounded_row_u8(a: usize, groupPairs: i32, codes: Codes, panel: i32, c: usize): void {
  const mask = i16x8.splat(<i16>fieldMask(codes));
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const toZeros = codes.zeros ? codes.zeros - codes.scales : 0;
  const blockShift = codes.blockShift;
  const strip = pairAt(codes, panel, 0);
  const pairs = codes.pairs;
  let pair = 0;
  do {
    const header = a;
    let left = v128.load32_splat(a);
    let right = left;
    a += HEADER_WORDS * ALONE;
    let b = strip + 16 * pair + codes.gap * (pair >> blockShift);
    const end = b + 16 * groupPairs;
    do {
      const x0 = v128.load32_splat(a);
      const x1 = v128.load32_splat(a, 4);
      const x2 = v128.load32_splat(a, 8);
      const x3 = v128.load32_splat(a, 12);
      const w0 = v128.load(b);
      const w1 = v128.load(b, 16);
      const w2 = v128.load(b, 32);
      const w3 = v128.load(b, 48);
      left = i32x4.add(left, inline.always(lowBytes(x0, x1, x2, x3, w0, w1, w2, w3, mask)));
      right = i32x4.add(right, inline.always(highBytes(x0, x1, x2, x3, w0, w1, w2, w3)));
      a += 16;
      b += 64;
    } while (b !== end);
    const block = scales + codes.blockBytes * (pair >> blockShift);
    inline.always(addPanel(toZeros !== 0, left, right, header, block, toZeros, c));
    pair += groupPairs;
  } while (pair < pairs);
}

/** `a` is what `round_rows` wrote. The strips hold whole groups, and `panels` is a number of whole strips. */
export function gemm_rounded(
  a: usize,
  aStride: usize,
  rows: i32,
  group: i32,
  codes: Codes,
  panels: i32,
  c: usize,
  cStride: usize,
  bias: usize,
  low: i32,
  high: i32,
  work: usize,
): void {
  const groupPairs = group / 2;
  const whole = rows & ~3;
  startSums(rows, panels, c, cStride, bias);
  for (let done = 0; whole && done < codes.pairs; done += STRETCH) {
    const count = min(STRETCH, codes.pairs - done);
    const left = a + TILED * (done + HEADER_WORDS * (done / groupPairs));
    for (let p = 0; p < panels; p++) {
      widen_codes_i16(codes, p, done, count, work);
      rounded_tiles(left, aStride, whole, groupPairs, codes, p, done, count, work, c + 32 * p, cStride);
    }
  }
  // Several rows take turns at each strip, while that is in cache.
  const step = codes.bits === 8 ? 1 : 2;
  const apart = codes.bits === 4 ? 2 * ((panels / 2 + STREAMS - 1) / STREAMS) : panels;
  for (let p = 0; p < apart; p += step) {
    for (let r = whole; r < rows; r++) {
      const sums = c + r * cStride + 32 * p;
      if (codes.bits === 4) rounded_row_u4(a + r * aStride, groupPairs, codes, p, apart, panels, c + r * cStride);
      else if (codes.bits === 8) rounded_row_u8(a + r * aStride, groupPairs, codes, p, sums);
      else rounded_row_u2(a + r * aStride, groupPairs, codes, p, sums);
    }
  }
  boundSums(rows, panels, c, cStride, low, high);
}
