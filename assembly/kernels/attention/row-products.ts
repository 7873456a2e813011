// The two products of attention for a few rows. Memory sets the pace, so keys and values are read where they lie, and
// strictly in order: only then does a processor fetch them while it multiplies. The two halves of a stretch go by side
// by side, and each position serves every bundle before the next one does.

import { multiplyAdd, narrowed } from "../panel";
import { attention_fetch, isScattered } from "./fetch";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { attention_copy, entry, Task } from "./task";

/** Keys are taken this many at a time. A processor takes a while to start fetching a stream ahead. */
export const KEYS_AT_ONCE = 1024;
/** From one row's scores to the next. The extra line keeps the rows out of each other's place in the cache. */
export const SCORES = 4 * KEYS_AT_ONCE + 64;
/** Where a processor will not fetch ahead, we do, for this many positions of each half at a time. */
const FETCHED = 64;

/** Stores the sum of the lanes of each. */
function storeSums(early: usize, late: usize, a: v128, b: v128): void {
  const pairs = f32x4.add(f32x4.shuffle(a, b, 0, 4, 1, 5), f32x4.shuffle(a, b, 2, 6, 3, 7));
  const sums = f32x4.add(pairs, i64x2.shuffle(pairs, pairs, 1, 1));
  v128.store32_lane(early, sums, 0);
  v128.store32_lane(late, sums, 1);
}

/** Of two keys. `rows` is a constant, so each caller keeps only its own sums. */
function score(rows: i32, queries: usize, bytes: i32, keyA: usize, keyB: usize, early: usize, late: usize): void {
  let own = narrowed(keyA);
  let next = narrowed(keyB);
  let q0 = narrowed(queries);
  let q1 = q0 + bytes;
  let q2 = q1 + bytes;
  let q3 = q2 + bytes;
  let a0 = f32x4.splat(0);
  let a1 = a0;
  let a2 = a0;
  let a3 = a0;
  let b0 = a0;
  let b1 = a0;
  let b2 = a0;
  let b3 = a0;
  let left = bytes;
  do {
    const turn = unrolled(16);
    const a = v128.load(own, 16 * turn);
    const b = v128.load(next, 16 * turn);
    let query = v128.load(q0, 16 * turn);
    a0 = multiplyAdd<f32>(a0, query, a);
    b0 = multiplyAdd<f32>(b0, query, b);
    if (rows > 1) {
      query = v128.load(q1, 16 * turn);
      a1 = multiplyAdd<f32>(a1, query, a);
      b1 = multiplyAdd<f32>(b1, query, b);
    }
    if (rows > 2) {
      query = v128.load(q2, 16 * turn);
      a2 = multiplyAdd<f32>(a2, query, a);
      b2 = multiplyAdd<f32>(b2, query, b);
    }
    if (rows > 3) {
      query = v128.load(q3, 16 * turn);
      a3 = multiplyAdd<f32>(a3, query, a);
      b3 = multiplyAdd<f32>(b3, query, b);
    }
    if (turn === 15) {
      own += 256;
      next += 256;
      q0 += 256;
      q1 += 256;
      q2 += 256;
      q3 += 256;
    }
    left -= 16;
  } while (left);
  storeSums(early, late, a0, b0);
  if (rows > 1) storeSums(early + SCORES, late + SCORES, a1, b1);
  if (rows > 2) storeSums(early + 2 * SCORES, late + 2 * SCORES, a2, b2);
  if (rows > 3) storeSums(early + 3 * SCORES, late + 3 * SCORES, a3, b3);
}

function added(sum: v128, weightA: v128, a: v128, weightB: v128, b: v128): v128 {
  return f32x4.add(multiplyAdd<f32>(f32x4.mul(weightA, a), weightB, b), sum);
}

/** Adds two weighted values to the sums. `rows` is a constant. */
function weigh(rows: i32, sums: usize, bytes: i32, valueA: usize, valueB: usize, early: usize, late: usize): void {
  let own = narrowed(valueA);
  let next = narrowed(valueB);
  let s0 = narrowed(sums);
  let s1 = s0 + bytes;
  let s2 = s1 + bytes;
  let s3 = s2 + bytes;
  const a0 = v128.load32_splat(early);
  const b0 = v128.load32_splat(late);
  const a1 = rows > 1 ? v128.load32_splat(early, SCORES) : a0;
  const b1 = rows > 1 ? v128.load32_splat(late, SCORES) : b0;
  const a2 = rows > 2 ? v128.load32_splat(early, 2 * SCORES) : a0;
  const b2 = rows > 2 ? v128.load32_splat(late, 2 * SCORES) : b0;
  const a3 = rows > 3 ? v128.load32_splat(early, 3 * SCORES) : a0;
  const b3 = rows > 3 ? v128.load32_splat(late, 3 * SCORES) : b0;
  let left = bytes;
  do {
    const turn = unrolled(16);
    const a = v128.load(own, 16 * turn);
    const b = v128.load(next, 16 * turn);
    v128.store(s0, inline.always(added(v128.load(s0, 16 * turn), a0, a, b0, b)), 16 * turn);
    if (rows > 1) v128.store(s1, inline.always(added(v128.load(s1, 16 * turn), a1, a, b1, b)), 16 * turn);
    if (rows > 2) v128.store(s2, inline.always(added(v128.load(s2, 16 * turn), a2, a, b2, b)), 16 * turn);
    if (rows > 3) v128.store(s3, inline.always(added(v128.load(s3, 16 * turn), a3, a, b3, b)), 16 * turn);
    if (turn === 15) {
      own += 256;
      next += 256;
      s0 += 256;
      s1 += 256;
      s2 += 256;
      s3 += 256;
    }
    left -= 16;
  } while (left);
}

/**
 * One pass over keys or over values, for `rows` rows from `row` on in each bundle. The first two arguments are constants.
 * The last of an odd number is taken twice, and so has two scores.
 */
function pass(ofKeys: bool, rows: i32, task: Task, row: i32, from: usize, stride: i32, count: i32): void {
  const bytes = ofKeys ? task.channelBytes : task.widthBytes;
  const offsets = ofKeys ? task.keyOffsets : task.valueOffsets;
  const vectors = ofKeys ? task.queries : task.result;
  const scores = task.scores;
  const bundle = task.bundle;
  const all = task.rows;
  const length = ofKeys ? task.channels : task.width;
  const size = task.elementBytes;
  // Values may run on into their own tile, which follows.
  const copy = task.keys;
  const run = entry(offsets, all - 1) + size * length;
  const fetches = row === 0 && isScattered(run, stride);
  const half = (count + 1) >> 1;
  for (let position = 0; position < half; position++) {
    if (fetches && position % FETCHED === 0) {
      for (let first = position; first < count; first += half)
        store<i32>(copy, attention_fetch(from + first * stride, stride, min(FETCHED, count - first), run));
    }
    const apart = min(half, count - 1 - position) * stride;
    for (let own = row; own < all; own += bundle) {
      let a = from + position * stride + entry(offsets, own);
      let b = a + apart;
      if (size * length !== bytes) {
        attention_copy(a, apart, 2, length, size, copy);
        a = copy;
        b = copy + bytes;
      }
      const early = scores + own * SCORES + 4 * position;
      const late = early + 4 * half;
      if (ofKeys) inline.always(score(rows, vectors + own * bytes, bytes, a, b, early, late));
      else inline.always(weigh(rows, vectors + own * bytes, bytes, a, b, early, late));
    }
  }
}

function passes(ofKeys: bool, task: Task, from: usize, stride: i32, count: i32): void {
  for (let row = 0; row < task.bundle; row += 4) {
    const rows = task.bundle - row;
    if (rows === 1) inline.always(pass(ofKeys, 1, task, row, from, stride, count));
    else if (rows === 2) inline.always(pass(ofKeys, 2, task, row, from, stride, count));
    else if (rows === 3) inline.always(pass(ofKeys, 3, task, row, from, stride, count));
    else inline.always(pass(ofKeys, 4, task, row, from, stride, count));
  }
}

export function attention_row_scores(task: Task, key: usize, stride: i32, count: i32): void {
  inline.always(passes(true, task, key, stride, count));
}

export function attention_row_values(task: Task, value: usize, stride: i32, count: i32): void {
  inline.always(passes(false, task, value, stride, count));
}
