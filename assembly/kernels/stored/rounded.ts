// Float products with codes, on the 16-bit dot product, which multiplies twice as fast as float32 and is exact.
// Every function adds the same floats in the same order, so a row's result does not depend on the rows beside it.

import { following, readAhead } from "../ahead";
import { addPair, narrowed } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { blockOffset, Codes, pairAt, panelShift, streamsApart, widen_codes_i16 } from "./codes";
import { rounded_row_u2, rounded_row_u4, rounded_row_u8, rounded_strip_u4 } from "./rounded-row";
import { groupScale, groupSum, HEADER_WORDS, share, TILED } from "./rounding";
import { boundSums, dot, STRETCH, startSums } from "./widened";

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
  ahead: usize,
  pace: usize,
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
        if (turn === 0) ahead = readAhead(ahead, pace);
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
  // The panels of a strip share the reading of the next one. A single tile would read it faster than it is fetched.
  const shift = panelShift(codes);
  const own = pairAt(codes, panel, first);
  const strip = 16 * codes.pairs + codes.gap * codes.blocks;
  const bytes = (pairAt(codes, panel, first + pairs) - own) >> shift;
  const ahead = rows < 8 ? own : following(own, strip) + bytes * (panel & ((1 << shift) - 1));
  const reads = (rows / 4) * (pairs / groupPairs) * ((groupPairs + 13) / 15);
  const pace = rows < 8 ? 0 : bytes / reads;
  if (codes.zeros)
    inline.always(tiles(true, a, aStride, rows, groupPairs, codes, panel, first, pairs, b, c, cStride, ahead, pace));
  else
    inline.always(tiles(false, a, aStride, rows, groupPairs, codes, panel, first, pairs, b, c, cStride, ahead, pace));
}

/** `a` is what `round_rows` wrote. The strips hold whole groups, and `panels` is a number of whole strips. */
function multiply(
  bits: i32,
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
  const apart = streamsApart(codes, panels);
  for (let p = 0; p < apart; p += bits === 8 ? 1 : 2) {
    for (let r = whole; r < rows; r++) {
      const row = a + r * aStride;
      const sums = c + r * cStride;
      if (bits === 4 && apart === panels) rounded_strip_u4(row, groupPairs, codes, p, sums + 32 * p);
      else if (bits === 4) rounded_row_u4(row, groupPairs, codes, p, panels, sums);
      else if (bits === 8) rounded_row_u8(row, groupPairs, codes, p, panels, sums);
      else rounded_row_u2(row, groupPairs, codes, p, panels, sums);
    }
  }
  boundSums(rows, panels, c, cStride, low, high);
}

// One for each width of code, so that a model links only the row kernels that it uses.

export function gemm_rounded_u2(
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
  inline.always(multiply(2, a, aStride, rows, group, codes, panels, c, cStride, bias, low, high, work));
}

export function gemm_rounded_u4(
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
  inline.always(multiply(4, a, aStride, rows, group, codes, panels, c, cStride, bias, low, high, work));
}

export function gemm_rounded_u8(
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
  inline.always(multiply(8, a, aStride, rows, group, codes, panels, c, cStride, bias, low, high, work));
}
