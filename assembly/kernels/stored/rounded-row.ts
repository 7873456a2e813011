// The products of rounded.ts for a row that fills no tile. It reads the codes as they lie, a group at a time from each
// of its streams.

import { addPair, narrowed, storePair } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { blockOffset, Codes, fieldMask, fieldShift, pairAt, streamsApart } from "./codes";
import { ALONE, groupScale, groupSum, HEADER_WORDS, share } from "./rounding";
import { dot, fourDots } from "./widened";

/** `block` is the address of the columns' scales, and `toZeros` leads to their zeros. */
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
  const total = hasZeros ? groupSum(header, ALONE) : scale;
  const zeros = block + toZeros;
  addPair(
    c,
    inline.always(share(hasZeros, left, total, scale, hasZeros ? v128.load(zeros) : scale, v128.load(block))),
    inline.always(share(hasZeros, right, total, scale, hasZeros ? v128.load(zeros, 16) : scale, v128.load(block, 16))),
  );
}

/** A group of two panels of 2-bit codes, `shift` bits up. A field is only masked, and its sum shifted down afterwards. */
function addCrumbs(
  hasZeros: bool,
  header: usize,
  b: usize,
  end: usize,
  mask0: v128,
  shift: i32,
  block: usize,
  toZeros: usize,
  c: usize,
): void {
  const mask1 = i16x8.shl(mask0, 2);
  const mask2 = i16x8.shl(mask1, 2);
  const mask3 = i16x8.shl(mask2, 2);
  let sum0 = v128.load32_splat(header);
  let sum1 = i32x4.shl(sum0, 2);
  let sum2 = i32x4.shl(sum0, 4);
  let sum3 = i32x4.shl(sum0, 6);
  let a = header + HEADER_WORDS * ALONE;
  do {
    const v = i16x8.shr_u(v128.load(b), shift);
    const w = i16x8.shr_u(v128.load(b, 16), shift);
    const x = v128.load32_splat(a);
    const y = v128.load32_splat(a, 4);
    sum0 = dot(dot(sum0, x, v128.and(v, mask0)), y, v128.and(w, mask0));
    sum1 = dot(dot(sum1, x, v128.and(v, mask1)), y, v128.and(w, mask1));
    sum2 = dot(dot(sum2, x, v128.and(v, mask2)), y, v128.and(w, mask2));
    sum3 = dot(dot(sum3, x, v128.and(v, mask3)), y, v128.and(w, mask3));
    a += 8;
    b += 32;
  } while (b !== end);
  inline.always(addPanel(hasZeros, sum0, i32x4.shr_s(sum1, 2), header, block, toZeros, c));
  inline.always(addPanel(hasZeros, i32x4.shr_s(sum2, 4), i32x4.shr_s(sum3, 6), header, block + 32, toZeros, c + 32));
}

function lowestField(start: v128, fields: v128, above: v128): v128 {
  return i32x4.sub(i32x4.add(fields, start), i32x4.shl(above, 4));
}

function addShare(hasZeros: bool, to: v128, sums: v128, header: usize, zeros: v128, scales: v128): v128 {
  const scale = groupScale(header, ALONE);
  const total = hasZeros ? groupSum(header, ALONE) : scale;
  return f32x4.add(to, inline.always(share(hasZeros, sums, total, scale, zeros, scales)));
}

/**
 * One group of a strip of 4-bit codes, or the `whole` strip. The top field is signed. Nothing is masked: each sum takes a
 * field with all those above it, which come off afterwards, as in integer.ts.
 */
function addNibbles(
  whole: bool,
  hasZeros: bool,
  a: usize,
  groupPairs: i32,
  codes: Codes,
  group: usize,
  block: usize,
  toZeros: usize,
  c: usize,
): void {
  let c0 = v128.load(c);
  let c1 = v128.load(c, 16);
  let c2 = v128.load(c, 32);
  let c3 = v128.load(c, 48);
  const inBlock = (1 << codes.blockShift) - 1;
  const pairs = codes.pairs;
  const gap = codes.gap;
  const blockBytes = codes.blockBytes;
  let pair = 0;
  do {
    const header = a;
    a += HEADER_WORDS * ALONE;
    const end = a + ALONE * groupPairs;
    let b = group;
    // The first two pairs start the sums, which saves adding to zeros.
    const v0 = v128.load(b);
    const w0 = v128.load(b, 16);
    const x0 = v128.load32_splat(a);
    const y0 = v128.load32_splat(a, 4);
    let sum0 = dot(i32x4.dot_i16x8_s(x0, v0), y0, w0);
    let sum1 = dot(i32x4.dot_i16x8_s(x0, i16x8.shr_s(v0, 4)), y0, i16x8.shr_s(w0, 4));
    let sum2 = dot(i32x4.dot_i16x8_s(x0, i16x8.shr_s(v0, 8)), y0, i16x8.shr_s(w0, 8));
    let sum3 = dot(i32x4.dot_i16x8_s(x0, i16x8.shr_s(v0, 12)), y0, i16x8.shr_s(w0, 12));
    a += 8;
    do {
      const turn = unrolled(7);
      const v = v128.load(b, 32 * turn + 32);
      const w = v128.load(b, 32 * turn + 48);
      const x = v128.load32_splat(a);
      const y = v128.load32_splat(a, 4);
      sum0 = dot(dot(sum0, x, v), y, w);
      sum1 = dot(dot(sum1, x, i16x8.shr_s(v, 4)), y, i16x8.shr_s(w, 4));
      sum2 = dot(dot(sum2, x, i16x8.shr_s(v, 8)), y, i16x8.shr_s(w, 8));
      sum3 = dot(dot(sum3, x, i16x8.shr_s(v, 12)), y, i16x8.shr_s(w, 12));
      a += 8;
      if (turn === 6) b += 32 * 7;
    } while (a !== end);
    const start = v128.load32_splat(header);
    const zeros = block + toZeros;
    sum0 = lowestField(start, sum0, sum1);
    sum1 = lowestField(start, sum1, sum2);
    sum2 = lowestField(start, sum2, sum3);
    c0 = inline.always(addShare(hasZeros, c0, sum0, header, hasZeros ? v128.load(zeros) : start, v128.load(block)));
    c1 = inline.always(
      addShare(hasZeros, c1, sum1, header, hasZeros ? v128.load(zeros, 16) : start, v128.load(block, 16)),
    );
    c2 = inline.always(
      addShare(hasZeros, c2, sum2, header, hasZeros ? v128.load(zeros, 32) : start, v128.load(block, 32)),
    );
    c3 = inline.always(
      addShare(hasZeros, c3, sum3, header, hasZeros ? v128.load(zeros, 48) : start, v128.load(block, 48)),
    );
    pair += groupPairs;
    group += 16 * groupPairs;
    if (!(pair & inBlock)) {
      group += gap;
      block += blockBytes;
    }
  } while (whole && pair < pairs);
  storePair(c, c0, c1);
  storePair(c + 32, c2, c3);
}

function lowBytes(x0: v128, x1: v128, x2: v128, x3: v128, w0: v128, w1: v128, w2: v128, w3: v128, mask: v128): v128 {
  return inline.always(
    fourDots(x0, x1, x2, x3, v128.and(w0, mask), v128.and(w1, mask), v128.and(w2, mask), v128.and(w3, mask)),
  );
}

function highBytes(x0: v128, x1: v128, x2: v128, x3: v128, w0: v128, w1: v128, w2: v128, w3: v128): v128 {
  return inline.always(
    fourDots(x0, x1, x2, x3, i16x8.shr_u(w0, 8), i16x8.shr_u(w1, 8), i16x8.shr_u(w2, 8), i16x8.shr_u(w3, 8)),
  );
}

/** A group of a panel of 8-bit codes. */
function addBytes(
  hasZeros: bool,
  header: usize,
  b: usize,
  end: usize,
  mask: v128,
  block: usize,
  toZeros: usize,
  c: usize,
): void {
  let left = v128.load32_splat(header);
  let right = left;
  let a = header + HEADER_WORDS * ALONE;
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
  inline.always(addPanel(hasZeros, left, right, header, block, toZeros, c));
}

/** Adds to the sums at `c` the products with this panel of each stream, and below 8 bits with the next one too. */
function streams(
  bits: i32,
  hasZeros: bool,
  row: usize,
  groupPairs: i32,
  codes: Codes,
  panel: i32,
  panels: i32,
  c: usize,
): void {
  const mask = i16x8.splat(<i16>fieldMask(codes));
  const shift = fieldShift(codes, panel);
  const toZeros = codes.zeros - codes.scales;
  const blockShift = codes.blockShift;
  const pairs = codes.pairs;
  const apart = streamsApart(codes, panels);
  const scales = codes.scales + blockOffset(codes, panel, 0);
  const scalesApart = blockOffset(codes, apart, 0);
  const strip = pairAt(codes, panel, 0);
  const stripsApart = pairAt(codes, apart, 0) - codes.first;
  const last = c + 32 * panels;
  let header = narrowed(row);
  let pair = 0;
  do {
    let b = strip + 16 * pair + codes.gap * (pair >> blockShift);
    let block = scales + codes.blockBytes * (pair >> blockShift);
    let to = c + 32 * panel;
    do {
      // Each stream needs load instructions of its own: some processors fetch ahead by the stride of each one.
      const _turn = unrolled(4);
      const end = b + 16 * groupPairs;
      if (bits === 2) inline.always(addCrumbs(hasZeros, header, b, end, mask, shift, block, toZeros, to));
      else if (bits === 4) inline.always(addNibbles(false, hasZeros, header, groupPairs, codes, b, block, toZeros, to));
      else inline.always(addBytes(hasZeros, header, b, end, mask, block, toZeros, to));
      b += stripsApart;
      block += scalesApart;
      to += 32 * apart;
    } while (to < last);
    header += ALONE * (HEADER_WORDS + groupPairs);
    pair += groupPairs;
  } while (pair < pairs);
}

export function rounded_row_u2(a: usize, groupPairs: i32, codes: Codes, panel: i32, panels: i32, c: usize): void {
  const hasZeros = codes.zeros !== 0;
  inline.always(streams(2, hasZeros, a, groupPairs, codes, panel, panels, c));
}

export function rounded_row_u4(a: usize, groupPairs: i32, codes: Codes, panel: i32, panels: i32, c: usize): void {
  if (codes.zeros) inline.always(streams(4, true, a, groupPairs, codes, panel, panels, c));
  else inline.always(streams(4, false, a, groupPairs, codes, panel, panels, c));
}

/** The same for one stream. Its sums stay in registers: the loop is bound by how many instructions it has. */
export function rounded_strip_u4(row: usize, groupPairs: i32, codes: Codes, panel: i32, c: usize): void {
  const a = narrowed(row);
  const strip = narrowed(pairAt(codes, panel, 0));
  const scales = narrowed(codes.scales + blockOffset(codes, panel, 0));
  const toZeros = codes.zeros - codes.scales;
  if (codes.zeros) inline.always(addNibbles(true, true, a, groupPairs, codes, strip, scales, toZeros, c));
  else inline.always(addNibbles(true, false, a, groupPairs, codes, strip, scales, toZeros, c));
}

export function rounded_row_u8(a: usize, groupPairs: i32, codes: Codes, panel: i32, panels: i32, c: usize): void {
  const hasZeros = codes.zeros !== 0;
  inline.always(streams(8, hasZeros, a, groupPairs, codes, panel, panels, c));
}
