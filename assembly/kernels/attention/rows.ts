// Attention for a few rows, as when a decoder makes one token. Memory sets the pace, so keys and values are read where
// they lie, and strictly in order: only then does a processor fetch them while it multiplies. The two halves of a
// stretch go by side by side, and each position serves every bundle before the next one does.

import { bounded_exp_f32 } from "../lanes/exponential32";
import { narrowed } from "../panel";
import { attention_fetch, isScattered } from "./fetch";
import { attention_cap } from "./panels";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { attention_copy, entry, greatest, largestLane, least, Task } from "./task";
import { windowed } from "./visible";

/** Keys are taken this many at a time. A processor takes a while to start fetching a stream ahead. */
const STRETCH = 1024;
/** From one row's scores to the next. The extra line keeps the rows out of each other's place in the cache. */
const SCORES = 4 * STRETCH + 64;
/** Where a processor will not fetch ahead, we do, for this many positions of each half at a time. */
const FETCHED = 64;

function multiplyAdd(sum: v128, a: v128, b: v128): v128 {
  return f32x4.add(sum, f32x4.mul(a, b));
}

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
    a0 = multiplyAdd(a0, query, a);
    b0 = multiplyAdd(b0, query, b);
    if (rows > 1) {
      query = v128.load(q1, 16 * turn);
      a1 = multiplyAdd(a1, query, a);
      b1 = multiplyAdd(b1, query, b);
    }
    if (rows > 2) {
      query = v128.load(q2, 16 * turn);
      a2 = multiplyAdd(a2, query, a);
      b2 = multiplyAdd(b2, query, b);
    }
    if (rows > 3) {
      query = v128.load(q3, 16 * turn);
      a3 = multiplyAdd(a3, query, a);
      b3 = multiplyAdd(b3, query, b);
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
  return f32x4.add(multiplyAdd(f32x4.mul(weightA, a), weightB, b), sum);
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

/** Turns a row's scores into weights, and scales what was summed under an earlier, smaller maximum. */
export function attention_row_softmax(task: Task, row: i32, scores: usize, start: i32, count: i32): void {
  if (task.softcap > 0) attention_cap(scores, (count + 3) >> 2, task.softcap);
  if (task.masked) {
    const step = task.maskStep;
    const mask: usize = entry(task.masks, row) + step * start;
    let at = 0;
    for (; step && at + 16 <= 4 * count; at += 16)
      v128.store(scores + at, f32x4.add(v128.load(scores + at), v128.load(mask + at)));
    for (; at < 4 * count; at += 4) store<f32>(scores + at, load<f32>(scores + at) + load<f32>(mask + (step ? at : 0)));
  }
  const end = scores + 4 * count;
  const firsts = v128.load32_splat(task.first + 4 * row);
  const ends = i32x4.splat(min(start + count, entry(task.end, row)));
  const earlier = v128.load32_splat(task.largest + 4 * row);
  let highest = earlier;
  let keys = i32x4.add(i32x4.splat(start), i32x4(0, 1, 2, 3));
  for (let at = scores; at < end; at += 16, keys = i32x4.add(keys, i32x4.splat(4))) {
    const visible = windowed(v128.load(at), keys, firsts, ends);
    v128.store(at, visible);
    highest = f32x4.pmax(highest, visible);
  }
  highest = f32x4.splat(largestLane(highest));
  let sum = f32x4.splat(0);
  for (let at = scores; at < end; at += 16) {
    const weights = inline.always(bounded_exp_f32(f32x4.sub(v128.load(at), highest)));
    v128.store(at, weights);
    sum = f32x4.add(sum, weights);
  }
  sum = f32x4.add(sum, f32x4.shuffle(sum, sum, 2, 3, 0, 1));
  sum = f32x4.add(sum, f32x4.shuffle(sum, sum, 1, 0, 3, 2));
  const total = task.total + 4 * row;
  const drop = f32x4.sub(earlier, highest);
  v128.store32_lane(task.largest + 4 * row, highest, 0);
  if (v128.any_true(drop)) {
    const factor = bounded_exp_f32(drop);
    store<f32>(total, load<f32>(total) * f32x4.extract_lane(factor, 0));
    scale(task.result + row * task.widthBytes, task.widthBytes, factor);
  }
  store<f32>(total, load<f32>(total) + f32x4.extract_lane(sum, 0));
  // A value that is taken twice has half its weight each time. A weight of 0 would make a NaN of an infinity.
  if (count & 1) v128.store64_lane(end - 4, f32x4.mul(v128.load32_splat(end - 4), f32x4.splat(0.5)), 0);
}

export function scale(at: usize, bytes: i32, factor: v128): void {
  for (const end = at + bytes; at < end; at += 16) v128.store(at, f32x4.mul(v128.load(at), factor));
}

/** Takes the queries from `task.result`, and leaves the sums there. */
export function attention_rows(task: Task): void {
  memory.copy(task.queries, task.result, task.rows * task.channelBytes);
  memory.fill(task.result, 0, task.rows * task.widthBytes);
  const end = greatest(task.end, 0, task.rows);
  for (let start = least(task.first, 0, task.rows); start < end; start += STRETCH) {
    const count = min(STRETCH, end - start);
    attention_row_scores(task, task.key + start * task.keyStride, task.keyStride, count);
    for (let row = 0; row < task.rows; row++)
      attention_row_softmax(task, row, task.scores + row * SCORES, start, count);
    attention_row_values(task, task.value + start * task.valueStride, task.valueStride, count);
  }
}
