// Integer products of many rows by two steps of Strassen's method, which take 49 products of sixteenths where the plain
// one takes 64. The register tile runs at the processor's limit, so only fewer products can be faster.
//
// A step cuts a matrix into the quarters 0, 1 (above) and 2, 3 (below). Either operand has the same seven factors:
// 0 + 3, 0 + 1, 2 + 3, 1 - 3, 2 - 0, 0 and 3. The result is exact as long as a sum of four elements fits 16 bits.

import { following, paceOf } from "../ahead";
import { multiplyTile, narrowed, storePair } from "../panel";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone
import { Codes, pairAt } from "./codes";
import { rightStart } from "./integer";

/** Tables with a hexadecimal digit for each factor, the last first: its terms, and the left factor that it multiplies. */
const FIRST_TERM: i32 = 0x3021200;
const SECOND_TERM: i32 = 0x0003313;
const PARTNER: i32 = 0x1265340;

function digit(table: i32, factor: i32): i32 {
  return (table >> (4 * factor)) & 15;
}

/** Of a factor's second term. */
function signOf(factor: i32): i32 {
  return factor < 3 ? 1 : factor < 5 ? -1 : 0;
}

function quarterAt(table: i32, factor: i32, down: usize, across: usize): usize {
  const quarter = digit(table, factor);
  return (quarter >> 1) * down + (quarter & 1) * across;
}

function signedSum(x: usize, y: usize, sign: v128): v128 {
  return i16x8.add(v128.load(x), i16x8.mul(v128.load(y), sign));
}

/** From interleaved rows, the 49 left factors. Each is interleaved too, and a sixteenth of the size. */
export function strassen_rows(a: usize, rows: i32, pairs: i32, to: usize): void {
  const across = 4 * pairs;
  const size = (rows * pairs) / 4;
  const down = 4 * size;
  for (let outer = 0; outer < 7; outer++, to += 6 * size) {
    const sign = i16x8.splat(<i16>signOf(outer));
    let x = a + quarterAt(FIRST_TERM, outer, 2 * down, 2 * across);
    let y = a + quarterAt(SECOND_TERM, outer, 2 * down, 2 * across);
    for (const last = to + size; to !== last; x += 3 * across, y += 3 * across) {
      const end = to + across;
      do {
        const q0 = signedSum(x, y, sign);
        const q1 = signedSum(x + across, y + across, sign);
        const q2 = signedSum(x + down, y + down, sign);
        const q3 = signedSum(x + down + across, y + down + across, sign);
        v128.store(to, i16x8.add(q0, q3));
        v128.store(to + size, i16x8.add(q0, q1));
        v128.store(to + 2 * size, i16x8.add(q2, q3));
        v128.store(to + 3 * size, i16x8.sub(q1, q3));
        v128.store(to + 4 * size, i16x8.sub(q2, q0));
        v128.store(to + 5 * size, q0);
        v128.store(to + 6 * size, q3);
        x += 16;
        y += 16;
        to += 16;
      } while (to !== end);
    }
  }
}

function joined(sign: i32, x: v128, y: v128): v128 {
  return sign > 0 ? i16x8.add(x, y) : sign < 0 ? i16x8.sub(x, y) : x;
}

function lower(sign: i32, x: v128, y: v128, mask: v128): v128 {
  return inline.always(joined(sign, v128.and(x, mask), v128.and(y, mask)));
}

function upper(sign: i32, x: v128, y: v128): v128 {
  return inline.always(joined(sign, i16x8.shr_s(x, 8), i16x8.shr_s(y, 8)));
}

function columns(sign: i32, x: usize, y: usize, pairs: i32, to: usize): void {
  const down = 4 * pairs;
  const across = 16 * pairs;
  const size = 8 * pairs;
  const mask = i16x8.splat(255);
  x = narrowed(x);
  y = narrowed(y);
  to = narrowed(to);
  const end = x + down;
  do {
    const x0 = v128.load(x);
    const x1 = v128.load(x + across);
    const x2 = v128.load(x + down);
    const x3 = v128.load(x + down + across);
    const y0 = sign ? v128.load(y) : x0;
    const y1 = sign ? v128.load(y + across) : x1;
    const y2 = sign ? v128.load(y + down) : x2;
    const y3 = sign ? v128.load(y + down + across) : x3;
    const l0 = inline.always(lower(sign, x0, y0, mask));
    const l1 = inline.always(lower(sign, x1, y1, mask));
    const l2 = inline.always(lower(sign, x2, y2, mask));
    const l3 = inline.always(lower(sign, x3, y3, mask));
    const u0 = inline.always(upper(sign, x0, y0));
    const u1 = inline.always(upper(sign, x1, y1));
    const u2 = inline.always(upper(sign, x2, y2));
    const u3 = inline.always(upper(sign, x3, y3));
    // Two stores to one cache line take the time of one.
    storePair(to + 5 * size, l0, u0);
    storePair(to + size, i16x8.add(l0, l1), i16x8.add(u0, u1));
    storePair(to + 6 * size, l3, u3);
    storePair(to, i16x8.add(l0, l3), i16x8.add(u0, u3));
    storePair(to + 3 * size, i16x8.sub(l1, l3), i16x8.sub(u1, u3));
    storePair(to + 2 * size, i16x8.add(l2, l3), i16x8.add(u2, u3));
    storePair(to + 4 * size, i16x8.sub(l2, l0), i16x8.sub(u2, u0));
    x += 16;
    y += 16;
    to += 32;
  } while (x !== end);
}

/** From four panels of codes, the seven factors of one factor. Each is a panel of int16, a quarter as deep. */
export function strassen_columns(from: usize, outer: i32, pairs: i32, to: usize): void {
  const x = from + quarterAt(FIRST_TERM, outer, 8 * pairs, 32 * pairs);
  const y = from + quarterAt(SECOND_TERM, outer, 8 * pairs, 32 * pairs);
  const sign = signOf(outer);
  if (sign > 0) inline.always(columns(1, x, y, pairs, to));
  else if (sign < 0) inline.always(columns(-1, x, y, pairs, to));
  else inline.always(columns(0, x, y, pairs, to));
}

/** From one row of seven products, each a panel wide, to the next. */
const PRODUCTS: usize = 7 * 32;

/** Each tile reads `each` bytes ahead. */
export function strassen_tiles(
  a: usize,
  rows: i32,
  words: i32,
  b: usize,
  c: usize,
  ahead: usize,
  each: usize,
  pace: usize,
): void {
  const end = c + rows * PRODUCTS;
  do {
    inline.always(multiplyTile<i32>(a, 0, 0, words, b, 0, 0, c, PRODUCTS, false, 0, 0, true, true, ahead, pace));
    a += 16 * words;
    c += 4 * PRODUCTS;
    ahead += each;
  } while (c !== end);
}

/** The last step takes off a row's total times the zero points. */
function storeSums(isLast: bool, at: usize, left: v128, right: v128, total: usize, zeros: usize): void {
  if (isLast) {
    const totals = v128.load32_splat(total);
    left = i32x4.sub(left, i32x4.mul(totals, v128.load(zeros)));
    right = i32x4.add(right, rightStart(zeros, totals));
  }
  storePair(at, left, right);
}

function sum(p: v128, q: v128, r: v128, less: v128): v128 {
  return i32x4.add(i32x4.add(p, q), i32x4.sub(r, less));
}

/** From `rows` rows of seven products, the four quarters of a result. */
function quarters(
  isLast: bool,
  from: usize,
  rows: i32,
  c: usize,
  cStride: usize,
  across: usize,
  totals: usize,
  zeros: usize,
): void {
  const down = rows * cStride;
  from = narrowed(from);
  const end = c + down;
  do {
    const below = totals + 4 * rows;
    const l3 = v128.load(from, 96);
    const r3 = v128.load(from, 112);
    const l4 = v128.load(from, 128);
    const r4 = v128.load(from, 144);
    const l5 = v128.load(from, 160);
    const r5 = v128.load(from, 176);
    const l6 = v128.load(from, 192);
    const r6 = v128.load(from, 208);
    inline.always(storeSums(isLast, c + across, i32x4.add(l3, l6), i32x4.add(r3, r6), totals, zeros + across));
    inline.always(storeSums(isLast, c + down, i32x4.add(l4, l5), i32x4.add(r4, r5), below, zeros));
    const l0 = v128.load(from);
    const r0 = v128.load(from, 16);
    const l2 = sum(l0, v128.load(from, 64), l4, l6);
    const r2 = sum(r0, v128.load(from, 80), r4, r6);
    inline.always(storeSums(isLast, c, l2, r2, totals, zeros));
    const l1 = sum(l0, v128.load(from, 32), l3, l5);
    const r1 = sum(r0, v128.load(from, 48), r3, r5);
    inline.always(storeSums(isLast, c + down + across, l1, r1, below, zeros + across));
    from += PRODUCTS;
    c += cStride;
    totals += 4;
  } while (c !== end);
}

/** Into one product of the first step, whose second panel follows all rows of its first. */
export function strassen_inner_sums(products: usize, rows: i32, to: usize): void {
  inline.always(quarters(false, products, rows, to, PRODUCTS, 2 * rows * PRODUCTS, 0, 0));
}

export function strassen_sums(products: usize, rows: i32, c: usize, cStride: usize, totals: usize, zeros: usize): void {
  inline.always(quarters(true, products, rows, c, cStride, 64, totals, zeros));
}

/**
 * `rows` is a multiple of 16, and the numbers of panels and of pairs are multiples of 4. `a` is what `strassen_rows`
 * wrote, and `totals` what `row_totals` did. `work` takes 56 bytes for each pair, and 280 for each row.
 */
export function gemm_strassen(
  a: usize,
  rows: i32,
  totals: usize,
  codes: Codes,
  panels: i32,
  c: usize,
  cStride: usize,
  work: usize,
): void {
  if (!rows) return;
  const pairs = codes.pairs;
  const height = rows / 4;
  const words = pairs / 4;
  const inners = work + 56 * pairs;
  const outers = inners + height * PRODUCTS;
  const share = (64 * pairs) / 49;
  const each = share / (height / 4);
  const pace = paceOf(each, words);
  for (let p = 0; p < panels; p += 4) {
    const from = pairAt(codes, p, 0);
    let ahead = following(from, 64 * pairs);
    for (let outer = 0; outer < 7; outer++) {
      strassen_columns(from, outer, pairs, work);
      for (let inner = 0; inner < 7; inner++, ahead += share) {
        const left = a + (7 * digit(PARTNER, outer) + digit(PARTNER, inner)) * rows * words;
        strassen_tiles(left, height, words, work + 32 * words * inner, inners + 32 * inner, ahead, each, pace);
      }
      strassen_inner_sums(inners, height, outers + 32 * outer);
    }
    for (let side = 0; side < 2; side++) {
      const at = 32 * (p + side);
      strassen_sums(outers + 2 * height * PRODUCTS * side, 2 * height, c + at, cStride, totals, codes.zeros + at);
    }
  }
}
