// Attention for a few rows, as when a decoder makes one token. Memory sets the pace, so up to four rows share one pass
// over the keys and values, which are read where they lie.

import { bounded_exp_f32 } from "../lanes/exponential32";
import { addPair, narrowed } from "../panel";
import { attention_cap } from "./panels";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { attention_copy, entry, greatest, largestLane, least, Task, TILE } from "./task";
import { windowed } from "./visible";

/** From one row's scores to the next. */
const SCORES = 4 * TILE;

function multiplyAdd(sum: v128, a: v128, b: v128): v128 {
  return f32x4.add(sum, f32x4.mul(a, b));
}

/** Stores the sum of the lanes of each. */
function storeSums(at: usize, a: v128, b: v128): void {
  const pairs = f32x4.add(f32x4.shuffle(a, b, 0, 4, 1, 5), f32x4.shuffle(a, b, 2, 6, 3, 7));
  v128.store64_lane(at, f32x4.add(pairs, i64x2.shuffle(pairs, pairs, 1, 1)), 0);
}

/** `rows` is a constant, so each caller keeps only its own sums. A last lone key is given twice. */
function score(rows: i32, queries: usize, bytes: i32, key: usize, stride: i32, count: i32, scores: usize): void {
  for (; count > 0; count -= 2, key += 2 * stride, scores += 8) {
    let own = narrowed(key);
    let next = narrowed(count > 1 ? key + stride : key);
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
    storeSums(scores, a0, b0);
    if (rows > 1) storeSums(scores + SCORES, a1, b1);
    if (rows > 2) storeSums(scores + 2 * SCORES, a2, b2);
    if (rows > 3) storeSums(scores + 3 * SCORES, a3, b3);
  }
}

export function attention_row_scores(task: Task, row: i32, rows: i32, key: usize, stride: i32, count: i32): void {
  const bytes = task.channelBytes;
  const queries = task.queries + row * bytes;
  const scores = task.scores;
  if (rows === 1) inline.always(score(1, queries, bytes, key, stride, count, scores));
  else if (rows === 2) inline.always(score(2, queries, bytes, key, stride, count, scores));
  else if (rows === 3) inline.always(score(3, queries, bytes, key, stride, count, scores));
  else inline.always(score(4, queries, bytes, key, stride, count, scores));
}

/** Adds the weighted values to the sums, eight columns at a time. `rows` is a constant. */
function weigh(rows: i32, weights: usize, count: i32, values: usize, stride: i32, sums: usize, bytes: i32): void {
  const end = weights + 4 * count;
  for (let column = 0; column < bytes; column += 32) {
    let a0 = f32x4.splat(0);
    let a1 = a0;
    let a2 = a0;
    let a3 = a0;
    let b0 = a0;
    let b1 = a0;
    let b2 = a0;
    let b3 = a0;
    let value = narrowed(values + column);
    let at = narrowed(weights);
    do {
      const _turn = unrolled(4);
      const a = v128.load(value);
      const b = v128.load(value, 16);
      let weight = v128.load32_splat(at);
      a0 = multiplyAdd(a0, weight, a);
      b0 = multiplyAdd(b0, weight, b);
      if (rows > 1) {
        weight = v128.load32_splat(at, SCORES);
        a1 = multiplyAdd(a1, weight, a);
        b1 = multiplyAdd(b1, weight, b);
      }
      if (rows > 2) {
        weight = v128.load32_splat(at, 2 * SCORES);
        a2 = multiplyAdd(a2, weight, a);
        b2 = multiplyAdd(b2, weight, b);
      }
      if (rows > 3) {
        weight = v128.load32_splat(at, 3 * SCORES);
        a3 = multiplyAdd(a3, weight, a);
        b3 = multiplyAdd(b3, weight, b);
      }
      value += stride;
      at += 4;
    } while (at !== end);
    addPair(sums + column, a0, b0);
    if (rows > 1) addPair(sums + column + bytes, a1, b1);
    if (rows > 2) addPair(sums + column + 2 * bytes, a2, b2);
    if (rows > 3) addPair(sums + column + 3 * bytes, a3, b3);
  }
}

export function attention_row_values(task: Task, row: i32, rows: i32, value: usize, stride: i32, count: i32): void {
  const bytes = task.widthBytes;
  const sums = task.result + row * bytes;
  const weights = task.scores;
  if (rows === 1) inline.always(weigh(1, weights, count, value, stride, sums, bytes));
  else if (rows === 2) inline.always(weigh(2, weights, count, value, stride, sums, bytes));
  else if (rows === 3) inline.always(weigh(3, weights, count, value, stride, sums, bytes));
  else inline.always(weigh(4, weights, count, value, stride, sums, bytes));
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
}

export function scale(at: usize, bytes: i32, factor: v128): void {
  for (const end = at + bytes; at < end; at += 16) v128.store(at, f32x4.mul(v128.load(at), factor));
}

/** Reads a byte of each cache line that holds one of a row's first 256. A row need not start on a line. */
function touch(at: usize, stride: i32, count: i32, last: i32): i32 {
  let seen = 0;
  do {
    seen |= load<u8>(at) | load<u8>(at + min(64, last)) | load<u8>(at + min(128, last));
    seen |= load<u8>(at + min(192, last)) | load<u8>(at + last);
    at += stride;
  } while (--count);
  return seen;
}

/**
 * Brings rows into the cache. WebAssembly has no prefetch, but a loop of nothing but loads keeps far more misses under
 * way than the products do. Rows go in order, and each load has one stride, which a processor can follow. What it gives
 * means nothing, and only keeps the loads from being dropped.
 */
export function attention_fetch(rows: usize, stride: i32, count: i32, bytes: i32): i32 {
  let seen = 0;
  for (; bytes >= 256; bytes -= 256, rows += 256) seen |= inline.always(touch(rows, stride, count, 255));
  return bytes ? seen | touch(rows, stride, count, bytes - 1) : seen;
}

/** Takes the queries from `task.result`, and leaves the sums there. */
export function attention_rows(task: Task): void {
  memory.copy(task.queries, task.result, task.rows * task.channelBytes);
  memory.fill(task.result, 0, task.rows * task.widthBytes);
  const size = task.elementBytes;
  const inPlace = size === 4 && ((task.channels | task.width) & 7) === 0;
  const end = greatest(task.end, 0, task.rows);
  for (let start = least(task.first, 0, task.rows); start < end; start += TILE) {
    const count = min(TILE, end - start);
    const key = task.key + start * task.keyStride;
    const value = task.value + start * task.valueStride;
    store<i32>(task.scores, attention_fetch(key, task.keyStride, count, size * task.channels));
    store<i32>(task.scores, attention_fetch(value, task.valueStride, count, size * task.width), 4);
    if (!inPlace) {
      attention_copy(key, task.keyStride, count, task.channels, size, task.keys);
      attention_copy(value, task.valueStride, count, task.width, size, task.values);
    }
    for (let row = 0; row < task.rows; row += 4) {
      const rows = min(4, task.rows - row);
      if (inPlace) attention_row_scores(task, row, rows, key, task.keyStride, count);
      else attention_row_scores(task, row, rows, task.keys, task.channelBytes, count);
      for (let own = 0; own < rows; own++)
        attention_row_softmax(task, row + own, task.scores + own * SCORES, start, count);
      if (inPlace) attention_row_values(task, row, rows, value, task.valueStride, count);
      else attention_row_values(task, row, rows, task.values, task.widthBytes, count);
    }
  }
}
