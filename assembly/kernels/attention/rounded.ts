// The two products of panels.ts on the 16-bit dot product, which is twice as fast. Each key, value, query and row of
// weights has a scale of its own, so no position can spoil another. Rounding halves an array, and its scales follow it.

import { addPair, interleaved_panel_i16, storePair } from "../panel";
import { LEAST, nearest, shifted } from "../stored/rounding";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { largestLane, Task, TILE } from "./task";

/** The largest integer of a key or a value. */
const ROW_LIMIT: f32 = 8191;
/** The integers of a query, or of a row of weights, add up to no more than this. Times the other limit, it fits 31 bits. */
const SUM_LIMIT: f32 = 261000;

function pairOf(low: v128, high: v128): v128 {
  return i16x8.shuffle(low, i32x4.shl(high, 16), 0, 9, 2, 11, 4, 13, 6, 15);
}

/** Rounds four rows of `bytes` where they lie. The scale of a row with a NaN or an infinity is NaN. */
export function attention_round_rows(from: usize, bytes: i32, scales: usize): void {
  let to = from;
  for (let row = 0; row < 4; row++) {
    const end = from + bytes;
    // As integers, so that a NaN is the largest.
    let most = i32x4.splat(LEAST);
    for (let at = from; at !== end; at += 32)
      most = i32x4.max_s(most, i32x4.max_s(f32x4.abs(v128.load(at)), f32x4.abs(v128.load(at, 16))));
    const largest = largestLane(i32x4.min_s(most, f32x4.splat(Infinity)));
    const factor = f32x4.splat(ROW_LIMIT / largest);
    store<f32>(scales + 4 * row, largest / ROW_LIMIT + (largest - largest));
    do {
      v128.store(to, i16x8.narrow_i32x4_s(nearest(v128.load(from), factor), nearest(v128.load(from, 16), factor)));
      from += 32;
      to += 16;
    } while (from !== end);
  }
}

/** From four rounded values, two pairs of each column. Four columns are interleaved. */
export function attention_pair_values(from: usize, bytes: i32, to: usize): void {
  for (const end = from + bytes; from !== end; from += 16, to += 16 * TILE) {
    for (let pair = 0; pair < 2; pair++) {
      const early = v128.load(from + 2 * pair * bytes);
      const late = v128.load(from + (2 * pair + 1) * bytes);
      v128.store(to + 16 * pair, i16x8.shuffle(early, late, 0, 8, 1, 9, 2, 10, 3, 11));
      v128.store(to + 16 * pair, i16x8.shuffle(early, late, 4, 12, 5, 13, 6, 14, 7, 15), 8 * TILE);
    }
  }
}

function factorFor(most: v128, sum: v128): v128 {
  return f32x4.pmin(f32x4.div(f32x4.splat(32767), most), f32x4.div(f32x4.splat(SUM_LIMIT), sum));
}

function scaleFor(factor: v128, sum: v128): v128 {
  return f32x4.add(f32x4.div(f32x4.splat(1), factor), f32x4.sub(sum, sum));
}

/** Rounds `count` rows of a panel where they lie, into pairs. Weights first take on the scales of their values. */
function roundPanel(areWeights: bool, panel: usize, count: i32, scales: usize): void {
  const end = panel + 32 * count;
  let leftMost = i32x4.splat(LEAST);
  let rightMost = leftMost;
  let leftSum = leftMost;
  let rightSum = leftMost;
  let at = panel;
  do {
    const left = areWeights ? f32x4.mul(v128.load(at), v128.load32_splat(scales)) : f32x4.abs(v128.load(at));
    const right = areWeights ? f32x4.mul(v128.load(at, 16), v128.load32_splat(scales)) : f32x4.abs(v128.load(at, 16));
    if (areWeights) storePair(at, left, right);
    leftMost = i32x4.max_s(leftMost, left);
    rightMost = i32x4.max_s(rightMost, right);
    leftSum = f32x4.add(leftSum, left);
    rightSum = f32x4.add(rightSum, right);
    at += 32;
    scales += 4;
  } while (at !== end);
  if (count & 1) storePair(end, i32x4.splat(0), i32x4.splat(0));
  const leftFactor = factorFor(leftMost, leftSum);
  const rightFactor = factorFor(rightMost, rightSum);
  let to = panel;
  at = panel;
  do {
    const left = pairOf(shifted(v128.load(at), leftFactor), shifted(v128.load(at, 32), leftFactor));
    storePair(to, left, pairOf(shifted(v128.load(at, 16), rightFactor), shifted(v128.load(at, 48), rightFactor)));
    at += 64;
    to += 32;
  } while (at < end);
  storePair(to, scaleFor(leftFactor, leftSum), scaleFor(rightFactor, rightSum));
}

export function attention_round_queries(panel: usize, channelBytes: i32): void {
  inline.always(roundPanel(false, panel, channelBytes >> 2, 0));
}

/** Of a tile of rounded keys or values, whose rows had `bytes`. */
export function scalesOf(tile: usize, bytes: i32): usize {
  return tile + (TILE / 2) * bytes;
}

function product(at: usize, scale: v128): v128 {
  return f32x4.mul(f32x4.convert_i32x4_s(v128.load(at)), scale);
}

/** The scores of `count` keys of the tile, from number `skipped` on. */
export function attention_rounded_scores(task: Task, queries: usize, skipped: i32, count: i32): void {
  const bytes = task.channelBytes >> 1;
  let at = task.scores;
  interleaved_panel_i16(task.keys + skipped * bytes, bytes, (count + 3) & ~3, bytes >> 2, queries, 0, 0, at, 32);
  const left = v128.load(queries + 8 * bytes);
  const right = v128.load(queries + 8 * bytes, 16);
  const end = at + 32 * count;
  let scales = scalesOf(task.keys, task.channelBytes) + 4 * skipped;
  do {
    const scale = v128.load32_splat(scales);
    storePair(at, f32x4.mul(product(at, left), scale), f32x4.mul(product(at + 16, right), scale));
    at += 32;
    scales += 4;
  } while (at !== end);
}

/** Adds their values to `sums`, by the weights that have taken the place of the scores. */
export function attention_rounded_sums(task: Task, sums: usize, skipped: i32, count: i32): void {
  const weights = task.scores;
  const pairs = (count + 1) >> 1;
  const width = task.widthBytes >> 2;
  let at = weights + 32 * TILE;
  const scales = scalesOf(task.values, task.widthBytes) + 4 * skipped;
  inline.always(roundPanel(true, weights, count, scales));
  interleaved_panel_i16(task.values + 8 * skipped, 2 * TILE, width, pairs, weights, 0, 0, at, 32);
  const left = v128.load(weights + 32 * pairs);
  const right = v128.load(weights + 32 * pairs, 16);
  const end = at + 32 * width;
  do {
    addPair(sums, product(at, left), product(at + 16, right));
    at += 32;
    sums += 32;
  } while (at !== end);
}
