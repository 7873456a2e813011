// Attention for a few rows, as when a decoder makes one token. Each row has its own scores and its own softmax.

import { bounded_exp_f32 } from "../lanes/exponential32";
import { attention_cap } from "./panels";
import { attention_row_scores, attention_row_values, KEYS_AT_ONCE, SCORES } from "./row-products";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { entry, greatest, largestLane, least, Task } from "./task";
import { windowed } from "./visible";

/** Turns a row's scores into weights, and scales what was summed under an earlier, smaller maximum. */
export function attention_row_softmax(task: Task, row: i32, start: i32, count: i32): void {
  const scores = task.scores + row * SCORES;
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
  for (let start = least(task.first, 0, task.rows); start < end; start += KEYS_AT_ONCE) {
    const count = min(KEYS_AT_ONCE, end - start);
    attention_row_scores(task, task.key + start * task.keyStride, task.keyStride, count);
    for (let row = 0; row < task.rows; row++) attention_row_softmax(task, row, start, count);
    attention_row_values(task, task.value + start * task.valueStride, task.valueStride, count);
  }
}
