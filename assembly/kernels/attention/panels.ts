// Attention for many rows. Eight rows lie side by side in a panel, which makes scores and sums the transposes of the
// usual ones: both products then run on the packed kernel with keys and values as its rows, and the softmax works on
// whole vectors.

import { INFINITY, NEGATIVE_INFINITY } from "../finish";
import { quintic, SHIFTER, tanh_f32 } from "../lanes/exponential32";
import { horner32 } from "../lanes/pieces";
import { interleaved_panel_f32 } from "../panel";
import {
  attention_pair_values,
  attention_round_queries,
  attention_round_rows,
  attention_rounded_scores,
  attention_rounded_sums,
  scalesOf,
} from "./rounded";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { attention_copy, entry, greatest, least, Task, TILE } from "./task";
import { windowed } from "./visible";

export function attention_cap(scores: usize, vectors: i32, softcap: f32): void {
  for (const end = scores + 16 * vectors; scores < end; scores += 16)
    v128.store(scores, f32x4.mul(inline.always(tanh_f32(v128.load(scores))), f32x4.splat(softcap)));
}

function put(at: usize, value: v128, adds: bool): void {
  v128.store(at, adds ? f32x4.add(v128.load(at), value) : value);
}

/** Writes the vectors at four addresses as the columns of four rows, or adds them to those. */
function transpose(a: usize, b: usize, c: usize, d: usize, to: usize, stride: i32, adds: bool): void {
  const lowAB = f32x4.shuffle(v128.load(a), v128.load(b), 0, 4, 1, 5);
  const lowCD = f32x4.shuffle(v128.load(c), v128.load(d), 0, 4, 1, 5);
  const highAB = f32x4.shuffle(v128.load(a), v128.load(b), 2, 6, 3, 7);
  const highCD = f32x4.shuffle(v128.load(c), v128.load(d), 2, 6, 3, 7);
  put(to, i64x2.shuffle(lowAB, lowCD, 0, 2), adds);
  put(to + stride, i64x2.shuffle(lowAB, lowCD, 1, 3), adds);
  put(to + 2 * stride, i64x2.shuffle(highAB, highCD, 0, 2), adds);
  put(to + 3 * stride, i64x2.shuffle(highAB, highCD, 1, 3), adds);
}

/** For the four rows from `row` on, which are half of a panel. */
export function attention_panel_mask(task: Task, row: i32, scores: usize, first: i32, count: i32): void {
  const step = task.maskStep;
  const m0: usize = entry(task.masks, row) + step * first;
  const m1: usize = entry(task.masks, row + 1) + step * first;
  const m2: usize = entry(task.masks, row + 2) + step * first;
  const m3: usize = entry(task.masks, row + 3) + step * first;
  let key = 0;
  for (; step && key + 4 <= count; key += 4) {
    const at = 4 * key;
    inline.always(transpose(m0 + at, m1 + at, m2 + at, m3 + at, scores + 32 * key, 32, true));
  }
  for (; key < count; key++) {
    const at = step * key;
    const low = v128.load32_lane(m1 + at, v128.load32_zero(m0 + at), 1);
    put(scores + 32 * key, v128.load32_lane(m3 + at, v128.load32_lane(m2 + at, low, 2), 3), true);
  }
}

export function attention_panel_window(task: Task, row: i32, scores: usize, first: i32, count: i32): void {
  const firsts = v128.load(task.first + 4 * row);
  const ends = v128.load(task.end + 4 * row);
  for (let key = first; key < first + count; key++, scores += 32)
    v128.store(scores, windowed(v128.load(scores), i32x4.splat(key), firsts, ends));
}

/**
 * exp of a score less the largest. The argument is reduced in base 2, in one step: what that loses grows with the
 * argument, and so falls on the weights that matter least.
 */
function weightOf(x: v128): v128 {
  const shifter = f32x4.splat(SHIFTER + 127.0);
  const power = f32x4.pmax(f32x4.mul(x, f32x4.splat(Mathf.LOG2E)), f32x4.splat(-127.0));
  const shifted = f32x4.add(power, shifter);
  const r = f32x4.sub(power, f32x4.sub(shifted, shifter));
  const rest = horner32(r, f32x4.splat(0.0013265318), 0.009671571);
  return f32x4.mul(inline.always(quintic(r, 1.0, 0.69314697, 0.24022241, 0.05550733, rest)), i32x4.shl(shifted, 23));
}

/** Turns half of a panel's scores into weights, and adds those to the totals. */
export function attention_panel_weights(at: usize, count: i32, largest: usize, total: usize): void {
  const highest = v128.load(largest);
  const end = at + 32 * count;
  let sum = f32x4.splat(0);
  do {
    const weight = inline.always(weightOf(f32x4.sub(v128.load(at), highest)));
    v128.store(at, weight);
    sum = f32x4.add(sum, weight);
    at += 32;
  } while (at !== end);
  v128.store(total, f32x4.add(v128.load(total), sum));
}

/** Raises the maxima of half a panel, and scales what was summed under the earlier ones. */
function raise(largest: usize, highest: v128, total: usize, sums: usize, bytes: i32): void {
  const drop = f32x4.sub(v128.load(largest), highest);
  if (!v128.any_true(drop)) return;
  const factor = inline.always(weightOf(drop));
  v128.store(largest, highest);
  v128.store(total, f32x4.mul(v128.load(total), factor));
  for (const end = sums + bytes; sums < end; sums += 32) v128.store(sums, f32x4.mul(v128.load(sums), factor));
}

export function attention_panel_softmax(task: Task, row: i32, count: i32, sums: usize): void {
  const scores = task.scores;
  const end = scores + 32 * count;
  const largest = task.largest + 4 * row;
  const total = task.total + 4 * row;
  const sumsBytes = 8 * task.widthBytes;
  let left = v128.load(largest);
  let right = v128.load(largest, 16);
  let at = scores;
  do {
    left = f32x4.pmax(left, v128.load(at));
    right = f32x4.pmax(right, v128.load(at, 16));
    at += 32;
  } while (at !== end);
  for (let half: usize = 0; half < 32; half += 16) {
    inline.always(raise(largest + half, half ? right : left, total + half, sums + half, sumsBytes));
    attention_panel_weights(scores + half, count, largest + half, total + half);
  }
}

/** One panel against the tile of keys that starts at `start`. */
export function attention_panel(task: Task, row: i32, start: i32): void {
  const seen = max(start, least(task.first, row, 8));
  const end = min(start + TILE, greatest(task.end, row, 8));
  if (end <= seen) return;
  // Keys are interleaved in fours.
  const skipped = (seen - start) & ~3;
  const first = start + skipped;
  const count = end - first;
  const scores = task.scores;
  const channelBytes = task.channelBytes;
  const widthBytes = task.widthBytes;
  const keys = task.keys + skipped * channelBytes;
  const queries = task.queries + row * channelBytes;
  const low = NEGATIVE_INFINITY;
  const rows = (count + 3) & ~3;
  if (task.rounds) attention_rounded_scores(task, queries, skipped, count);
  else interleaved_panel_f32(keys, channelBytes, rows, task.channels, queries, 0, 0, scores, 32, low, INFINITY);
  if (task.softcap > 0) attention_cap(scores, 2 * count, task.softcap);
  for (let half = 0; half < 8; half += 4) {
    if (task.masked) attention_panel_mask(task, row + half, scores + 4 * half, first, count);
    if (greatest(task.first, row + half, 4) > first || least(task.end, row + half, 4) < end)
      attention_panel_window(task, row + half, scores + 4 * half, first, count);
  }
  const sums = task.sums + row * widthBytes;
  attention_panel_softmax(task, row, count, sums);
  const values = task.values + 16 * skipped;
  if (task.rounds) attention_rounded_sums(task, sums, skipped, count);
  else interleaved_panel_f32(values, 4 * TILE, widthBytes >> 2, count, scores, sums, 32, sums, 32, low, INFINITY);
}

/** Copies a tile of keys and values in the order in which the products read them. Four rows pass through `task.result`. */
export function attention_panel_tile(task: Task, start: i32, count: i32): void {
  const channelBytes = task.channelBytes;
  const widthBytes = task.widthBytes;
  const keyBytes = task.rounds ? channelBytes >> 1 : channelBytes;
  const rows = task.result;
  for (let key = 0; key < count; key += 4) {
    const some = min(4, count - key);
    attention_copy(
      task.key + (start + key) * task.keyStride,
      task.keyStride,
      some,
      task.channels,
      task.elementBytes,
      rows,
    );
    if (task.rounds) attention_round_rows(rows, channelBytes, scalesOf(task.keys, channelBytes) + 4 * key);
    attention_transpose(rows, 4, keyBytes >> 2, task.keys + key * keyBytes);
    attention_copy(
      task.value + (start + key) * task.valueStride,
      task.valueStride,
      some,
      task.width,
      task.elementBytes,
      rows,
    );
    if (task.rounds) {
      attention_round_rows(rows, widthBytes, scalesOf(task.values, widthBytes) + 4 * key);
      attention_pair_values(rows, widthBytes >> 1, task.values + 8 * key);
      continue;
    }
    let to = task.values + 16 * key;
    for (let at = rows; at < rows + widthBytes; at += 16, to += 16 * TILE) {
      v128.store(to, v128.load(at));
      v128.store(to, v128.load(at + widthBytes), 16);
      v128.store(to, v128.load(at + 2 * widthBytes), 32);
      v128.store(to, v128.load(at + 3 * widthBytes), 48);
    }
  }
}

/** Both sizes are multiples of 4. */
export function attention_transpose(from: usize, rows: i32, columns: i32, to: usize): void {
  const stride = 4 * columns;
  for (let row = 0; row < rows; row += 4) {
    for (let column = 0; column < columns; column += 4) {
      const at = from + row * stride + 4 * column;
      const target = to + 4 * (column * rows + row);
      inline.always(transpose(at, at + stride, at + 2 * stride, at + 3 * stride, target, 4 * rows, false));
    }
  }
}

/** Takes the queries from `task.result`, and leaves the sums there. */
export function attention_panels(task: Task): void {
  const rows = (task.rows + 7) & ~7;
  for (let row = 0; row < rows; row += 8) {
    const offset = row * task.channelBytes;
    attention_transpose(task.result + offset, 8, task.channelBytes >> 2, task.queries + offset);
    if (task.rounds) attention_round_queries(task.queries + offset, task.channelBytes);
  }
  memory.fill(task.sums, 0, rows * task.widthBytes);
  const end = greatest(task.end, 0, rows);
  for (let start = least(task.first, 0, rows); start < end; start += TILE) {
    attention_panel_tile(task, start, min(TILE, end - start));
    for (let row = 0; row < rows; row += 8) attention_panel(task, row, start);
  }
  for (let row = 0; row < rows; row += 8) {
    const offset = row * task.widthBytes;
    attention_transpose(task.sums + offset, task.widthBytes >> 2, 8, task.result + offset);
  }
}
