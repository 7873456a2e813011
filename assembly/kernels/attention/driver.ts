// Attention with a running softmax: keys go by in tiles, and no more scores than those of one tile ever exist.

import { attention_panels } from "./panels";
import { attention_rows, scale } from "./rows";
// biome-ignore lint/style/useImportType: AssemblyScript has no imports of types alone.
import { attention_copy, entry, LOWEST, Task, TILE } from "./task";
import { attention_trim, setRange } from "./visible";

/** Fewer rows than this would leave most of a panel empty. */
const FEWEST_FOR_PANELS = 7;
/** With fewer keys than this, attention is too small a part of a layer to be worth any rounding. */
const FEWEST_ROUNDED = 96;

/** src/codegen/kernels/attention counts the same bytes. */
function layOut(task: Task): void {
  const rows = (task.rows + 7) & ~7;
  task.first = changetype<usize>(task) + 128;
  task.end = task.first + 4 * rows;
  task.masks = task.end + 4 * rows;
  task.largest = task.masks + 4 * rows;
  task.total = task.largest + 4 * rows;
  task.keyOffsets = task.total + 4 * rows;
  task.valueOffsets = task.keyOffsets + 4 * rows;
  task.queries = task.valueOffsets + 4 * rows;
  task.keys = task.queries + rows * task.channelBytes;
  task.values = task.keys + TILE * task.channelBytes;
  task.sums = task.values + TILE * task.widthBytes;
  task.scores = task.sums + rows * task.widthBytes;
}

/** An index of a key, held within 0 and `keys`. */
function clamped(key: i64, keys: i32): i32 {
  return <i32>max<i64>(0, min<i64>(key, keys));
}

/**
 * Attends `positions` queries of `heads` heads to their keys. The first head is number `firstHead` of the `sharing` in its
 * group. More than `together` heads need one position and one mask.
 *
 * The result has a row for each query, with the heads innermost, padded to 8 elements; it must also have room for the
 * queries, in whole panels. The first query stands at the int32 at `offset` plus `position`. A window below 0 is open.
 * The mask is float32, or 0 for none. Strides are in bytes, and the last three numbers are the bits of float32 values.
 */
export function attention(
  scratch: usize,
  result: usize,
  positions: i32,
  heads: i32,
  together: i32,
  firstHead: i32,
  sharing: i32,
  keys: i32,
  channels: i32,
  width: i32,
  elementBytes: i32,
  query: usize,
  queryHeadStride: i32,
  queryStride: i32,
  key: usize,
  keyGroupStride: i32,
  keyStride: i32,
  value: usize,
  valueGroupStride: i32,
  valueStride: i32,
  mask: usize,
  maskHeadStride: i32,
  maskStride: i32,
  maskStep: i32,
  offset: usize,
  position: i32,
  leftWindow: i32,
  rightWindow: i32,
  mayRound: bool,
  factor: i32,
  softcap: i32,
  nothing: i32,
): void {
  if (!heads) return;
  const task = changetype<Task>(scratch);
  const rows = positions * heads;
  task.rows = rows;
  task.bundle = positions * together;
  task.channels = channels;
  task.width = width;
  task.channelBytes = 4 * ((channels + 7) & ~7);
  task.widthBytes = 4 * ((width + 7) & ~7);
  task.elementBytes = elementBytes;
  task.key = key;
  task.keyStride = keyStride;
  task.value = value;
  task.valueStride = valueStride;
  task.maskStep = maskStep;
  task.masked = mask !== 0 && maskStep === 0;
  task.rounds = mayRound && keys >= FEWEST_ROUNDED;
  task.softcap = reinterpret<f32>(softcap);
  task.result = result;
  layOut(task);

  const inPanels = positions > 1 && rows >= FEWEST_FOR_PANELS;
  const filled = inPanels ? (rows + 7) & ~7 : rows;
  for (let row = 0; row < filled; row++) {
    // The last row fills its panel.
    const index = min(row, rows - 1) / heads;
    const head = min(row, rows - 1) % heads;
    const scaled = result + row * task.channelBytes;
    attention_copy(query + head * queryHeadStride + index * queryStride, 0, 1, channels, elementBytes, scaled);
    scale(scaled, task.channelBytes, i32x4.splat(factor));
    const group = (firstHead + head) / sharing;
    store<i32>(task.keyOffsets + 4 * row, group * keyGroupStride);
    store<i32>(task.valueOffsets + 4 * row, group * valueGroupStride);
    const own = mask + head * maskHeadStride + index * maskStride;
    store<i32>(task.masks + 4 * row, own);
    store<f32>(task.largest + 4 * row, LOWEST);
    store<f32>(task.total + 4 * row, 0);
    const at = <i64>load<i32>(offset) + position + index;
    const first = leftWindow < 0 ? 0 : clamped(at - leftWindow, keys);
    const end = rightWindow < 0 ? keys : clamped(at + rightWindow + 1, keys);
    if (!mask || !maskStep) setRange(task, row, first, end);
    else if (row > 0 && own === entry(task.masks, row - 1) && (head > 0 || (leftWindow & rightWindow) < 0))
      setRange(task, row, entry(task.first, row - 1), entry(task.end, row - 1));
    else attention_trim(task, row, own, first, end);
  }

  if (inPanels) attention_panels(task);
  else attention_rows(task);
  for (let row = 0; row < rows; row++) {
    const total = load<f32>(task.total + 4 * row);
    const factor = total === 0 ? i32x4.splat(keys ? nothing : 0) : f32x4.splat(1 / total);
    scale(result + row * task.widthBytes, task.widthBytes, factor);
  }
}
