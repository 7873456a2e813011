// Float products with 4-bit codes, on rows that are rounded to 8 bits, for the relaxed dot product. That multiplies twice
// as many as the 16-bit one. Its 16-bit sums may wrap on the way, but a group of 32 ends in range.
//
// In these strips a 16-bit lane holds a byte for each row of the pair. Lane l has column l in its low fields and column
// 8 + l in its high ones. Each function that uses relaxed instructions has a twin without them, which the linker puts in
// its place for hosts that lack them.

// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { blockOffset, Codes, pairAt, streamsApart, unbroken } from "./codes";
import { ALONE, groupScale, groupSum, HEADER_WORDS, TILED } from "./rounding";
import { boundSums, STRETCH, startSums } from "./widened";

function dot(relaxed: bool, sum: v128, x: v128, codes: v128): v128 {
  if (relaxed) return i16x8.add(sum, i16x8.relaxed_dot_i8x16_i7x16_s(x, codes));
  // `early * codes` also takes in 256 times the second code, which `rest` makes up for.
  const late = i16x8.shr_s(x, 8);
  const early = i16x8.shr_s(i16x8.shl(x, 8), 8);
  const rest = i16x8.sub(late, i16x8.shl(early, 8));
  return i16x8.add(i16x8.add(sum, i16x8.mul(early, codes)), i16x8.mul(rest, i16x8.shr_u(codes, 8)));
}

function multiplyAdd(relaxed: bool, a: v128, b: v128, sum: v128): v128 {
  return relaxed ? f32x4.relaxed_madd(a, b, sum) : f32x4.add(sum, f32x4.mul(a, b));
}

/** Adds one group's share to four columns. `scales` is the address of theirs, and `toZeros` leads to their zeros. */
function addFour(
  relaxed: bool,
  hasZeros: bool,
  sums: v128,
  header: usize,
  step: usize,
  scales: usize,
  toZeros: usize,
  c: usize,
  at: usize,
): void {
  let steps = f32x4.convert_i32x4_s(sums);
  if (hasZeros) steps = f32x4.sub(steps, f32x4.mul(groupSum(header, step), v128.load(scales + toZeros + at)));
  const factors = f32x4.mul(groupScale(header, step), v128.load(scales + at));
  v128.store(c + at, inline.always(multiplyAdd(relaxed, steps, factors, v128.load(c + at))));
}

function addStrip(
  relaxed: bool,
  hasZeros: bool,
  left: v128,
  right: v128,
  header: usize,
  step: usize,
  scales: usize,
  toZeros: usize,
  c: usize,
): void {
  inline.always(addFour(relaxed, hasZeros, i32x4.extend_low_i16x8_s(left), header, step, scales, toZeros, c, 0));
  inline.always(addFour(relaxed, hasZeros, i32x4.extend_high_i16x8_s(left), header, step, scales, toZeros, c, 16));
  inline.always(addFour(relaxed, hasZeros, i32x4.extend_low_i16x8_s(right), header, step, scales, toZeros, c, 32));
  inline.always(addFour(relaxed, hasZeros, i32x4.extend_high_i16x8_s(right), header, step, scales, toZeros, c, 48));
}

export function split_fields(codes: Codes, panel: i32, pair: i32, pairs: i32, to: usize): void {
  const mask = i8x16.splat(15);
  const end = to + 32 * pairs;
  let from = pairAt(codes, panel, pair);
  const run = unbroken(codes, pairs);
  do {
    const stop = to + 32 * run;
    do {
      const fields = v128.load(from);
      v128.store(to, v128.and(fields, mask));
      v128.store(to, v128.and(i16x8.shr_u(fields, 4), mask), 16);
      to += 32;
      from += 16;
    } while (to !== stop);
    from += codes.gap;
  } while (to !== end);
}

/** Four rows times a split stretch of one strip, which starts at pair `first`. */
function tile(
  relaxed: bool,
  hasZeros: bool,
  a: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  first: i32,
  pairs: i32,
  b: usize,
  c: usize,
  cStride: usize,
): void {
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const toZeros = codes.zeros - codes.scales;
  const blockShift = codes.blockShift;
  let pair = first;
  do {
    const header = a;
    let c00 = v128.load32_splat(a);
    let c10 = v128.load32_splat(a, 4);
    let c20 = v128.load32_splat(a, 8);
    let c30 = v128.load32_splat(a, 12);
    let c01 = c00;
    let c11 = c10;
    let c21 = c20;
    let c31 = c30;
    a += HEADER_WORDS * TILED;
    const end = b + 32 * groupPairs;
    do {
      const b0 = v128.load(b);
      const b1 = v128.load(b, 16);
      const x0 = v128.load32_splat(a);
      c00 = inline.always(dot(relaxed, c00, x0, b0));
      c01 = inline.always(dot(relaxed, c01, x0, b1));
      const x1 = v128.load32_splat(a, 4);
      c10 = inline.always(dot(relaxed, c10, x1, b0));
      c11 = inline.always(dot(relaxed, c11, x1, b1));
      const x2 = v128.load32_splat(a, 8);
      c20 = inline.always(dot(relaxed, c20, x2, b0));
      c21 = inline.always(dot(relaxed, c21, x2, b1));
      const x3 = v128.load32_splat(a, 12);
      c30 = inline.always(dot(relaxed, c30, x3, b0));
      c31 = inline.always(dot(relaxed, c31, x3, b1));
      a += TILED;
      b += 32;
    } while (b !== end);
    const block = scales + codes.blockBytes * (pair >> blockShift);
    inline.always(addStrip(relaxed, hasZeros, c00, c01, header, TILED, block, toZeros, c));
    inline.always(addStrip(relaxed, hasZeros, c10, c11, header + 4, TILED, block, toZeros, c + cStride));
    inline.always(addStrip(relaxed, hasZeros, c20, c21, header + 8, TILED, block, toZeros, c + 2 * cStride));
    inline.always(addStrip(relaxed, hasZeros, c30, c31, header + 12, TILED, block, toZeros, c + 3 * cStride));
    pair += groupPairs;
  } while (pair < first + pairs);
}

export function byte_tile(
  a: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  first: i32,
  pairs: i32,
  b: usize,
  c: usize,
  cStride: usize,
): void {
  const hasZeros = codes.zeros !== 0;
  inline.always(tile(false, hasZeros, a, groupPairs, codes, panel, first, pairs, b, c, cStride));
}

export function byte_tile_relaxed(
  a: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  first: i32,
  pairs: i32,
  b: usize,
  c: usize,
  cStride: usize,
): void {
  if (codes.zeros) inline.always(tile(true, true, a, groupPairs, codes, panel, first, pairs, b, c, cStride));
  else inline.always(tile(true, false, a, groupPairs, codes, panel, first, pairs, b, c, cStride));
}

/** One row times this strip of each stream, as in rounded-row.ts. */
function row(
  relaxed: bool,
  hasZeros: bool,
  header: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  panels: i32,
  c: usize,
): void {
  const mask = i8x16.splat(15);
  const toZeros = codes.zeros - codes.scales;
  const apart = streamsApart(codes, panels);
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const scalesApart = blockOffset(codes, apart, 0);
  const strip = pairAt(codes, panel, 0);
  const toNextStream = pairAt(codes, apart, 0) - codes.first - 16 * groupPairs;
  let pair = 0;
  do {
    let b = strip + 16 * pair + codes.gap * (pair >> codes.blockShift);
    let block = scales + codes.blockBytes * (pair >> codes.blockShift);
    let p = panel;
    do {
      const _turn = unrolled(4);
      let left = v128.load32_splat(header);
      let right = left;
      let a = header + HEADER_WORDS * ALONE;
      const end = b + 16 * groupPairs;
      do {
        const v = v128.load(b);
        const w = v128.load(b, 16);
        const x = v128.load32_splat(a);
        const y = v128.load32_splat(a, 4);
        left = inline.always(dot(relaxed, left, x, v128.and(v, mask)));
        right = inline.always(dot(relaxed, right, x, v128.and(i16x8.shr_u(v, 4), mask)));
        left = inline.always(dot(relaxed, left, y, v128.and(w, mask)));
        right = inline.always(dot(relaxed, right, y, v128.and(i16x8.shr_u(w, 4), mask)));
        a += 8;
        b += 32;
      } while (b !== end);
      inline.always(addStrip(relaxed, hasZeros, left, right, header, ALONE, block, toZeros, c + 32 * p));
      b += toNextStream;
      block += scalesApart;
      p += apart;
    } while (p < panels);
    header += ALONE * (HEADER_WORDS + groupPairs);
    pair += groupPairs;
  } while (pair < codes.pairs);
}

export function byte_row(a: usize, groupPairs: i32, codes: Codes, panel: i32, panels: i32, c: usize): void {
  const hasZeros = codes.zeros !== 0;
  inline.always(row(false, hasZeros, a, groupPairs, codes, panel, panels, c));
}

export function byte_row_relaxed(a: usize, groupPairs: i32, codes: Codes, panel: i32, panels: i32, c: usize): void {
  if (codes.zeros) inline.always(row(true, true, a, groupPairs, codes, panel, panels, c));
  else inline.always(row(true, false, a, groupPairs, codes, panel, panels, c));
}

/** As `gemm_rounded_u4`. */
export function gemm_bytes(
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
    for (let p = 0; p < panels; p += 2) {
      split_fields(codes, p, done, count, work);
      for (let r = 0; r < whole; r += 4)
        byte_tile(left + r * aStride, groupPairs, codes, p, done, count, work, c + r * cStride + 32 * p, cStride);
    }
  }
  for (let p = 0, apart = streamsApart(codes, panels); p < apart; p += 2) {
    for (let r = whole; r < rows; r++) byte_row(a + r * aStride, groupPairs, codes, p, panels, c + r * cStride);
  }
  boundSums(rows, panels, c, cStride, low, high);
}
