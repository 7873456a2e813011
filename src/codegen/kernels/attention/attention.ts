// Attention on the kernel of assembly/kernels/attention. A task takes some positions of a few heads that share a key.

import type { Operand } from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import type { Attention } from "../../../algebra/lowering.js";
import { bytesPerElement } from "../../../base/dtype.js";
import { converted, reshaped, transposed } from "../../../ops/views.js";
import { evenPart, span } from "../../parts.js";
import { type BlockKernel, floatBits, type KernelCalls, sweep } from "../../stages/block-kernel.js";
import type { StageGraph } from "../../stages/graph.js";
import { asStage } from "../../stages/stage.js";
import { estimate } from "../../stages/terms.js";
import type { KernelOf } from "../kernel.js";
import { mayRound } from "./rounding.js";

/** These three are the kernel's. The last is the room for one row's scores, where there are few rows. */
const TILE = 64;
const PANEL = 8;
const SCORE_BYTES = 4160;
const MOST_HEADS = 4;
/** More rows make more use of each copied tile, and fewer make more tasks. */
const MOST_ROWS = 96;
const MOST_JOINED = 128;

const padded = (size: number): number => Math.ceil(size / PANEL) * PANEL;

/** Heads that share a task read their keys once. A lone group is cut up even so, or one token would be one task. */
function headsPerTask(heads: Int, groups: Int): number {
  const sharing = I.div(heads, groups);
  if (typeof sharing !== "number") return 1;
  let count = Math.min(MOST_HEADS, groups === 1 ? Math.ceil(sharing / 2) : sharing);
  while (count > 1 && sharing % count) count--;
  // Five or seven heads, one to a task, would each read the keys again.
  return count === 1 && groups !== 1 && sharing < PANEL ? sharing : Math.max(count, 1);
}

function isZero(operand: Operand): boolean {
  if (operand.shape.some((size) => size !== 1)) return false;
  const term = asStage(operand).at(operand.shape.map(() => 0));
  return term.kind === "literal" && term.value === 0;
}

/** The address of an element and the strides in bytes, which are 0 along an axis that is broadcast. */
function placeOf(calls: KernelCalls, operand: Operand, index: readonly Int[]): [address: Int, ...strides: Int[]] {
  const moves = operand.shape.map((size) => I.less(1, size));
  const position = index.map((value, axis) => I.mul(value, moves[axis]));
  const strides = calls.strides(operand).map((stride, axis) => I.mul(stride, moves[axis]));
  return [calls.address(operand, position), ...strides.map((stride) => I.mul(stride, bytesPerElement(operand.dtype)))];
}

/** How many heads one call may take, of a lone query. With a mask for each, tasks would change each other's sums. */
function joinableHeads({ shape: [, heads, queries] }: Attention, mask?: Operand): number {
  const fits = typeof heads === "number" && heads <= MOST_JOINED && I.equal(queries, 1) !== 0;
  return fits && (mask?.shape[1] ?? 1) === 1 ? heads : 0;
}

function operationsOf({ shape, key, channels, width }: Attention): Int {
  return I.mul(2, ...shape.slice(0, 3), key.shape[2], channels + width);
}

function plan(graph: StageGraph, request: Attention): Operand {
  const { shape, channels, width, scale, softcap, window } = request;
  const [batch, heads, queries] = shape;
  const [, groups, keys] = request.key.shape;
  const inRank = (operand: Operand, rank: number) =>
    reshaped(graph, operand, [1, 1, 1, 1, ...operand.shape].slice(-rank));
  const [query, key, value] = [request.query, request.key, request.value].map((rows) => graph.demanded(rows, "rows"));
  const mask = isZero(request.mask)
    ? undefined
    : graph.once("attention mask", request.mask, () =>
        graph.demanded(converted(graph, inRank(request.mask, 4), "float32"), "rows"),
      );
  const offset = graph.demanded(inRank(request.offset, 1), "strided");

  const rounds = mayRound(graph, request);
  const together = headsPerTask(heads, groups);
  const positions = evenPart(queries, Math.floor(MOST_ROWS / together), PANEL);
  const sharing = I.same(heads, groups) ? 1 : I.div(heads, groups);
  const joinable = joinableHeads(request, mask);
  const rows = Math.max(positions * together, padded(joinable));
  // The bytes that `layOut` in the kernel's driver hands out, after which comes the result.
  const scores = Math.max(PANEL, joinable) * SCORE_BYTES;
  const working = 128 + 28 * rows + 4 * (rows + TILE) * (padded(channels) + padded(width)) + scores;
  const kernel: BlockKernel = {
    operands: [query, key, value, offset, ...(mask ? [mask] : [])],
    grid: [batch, I.div(heads, together), I.ceilDiv(queries, positions)],
    scratchBytes: working + 4 * rows * padded(Math.max(channels, width)),
    operations: operationsOf(request),
    write(calls, [item, part, block]) {
      const [top, bottom] = span(block, positions, queries);
      const head = I.mul(part, together);
      const [group, inGroup] = I.divMod(head, sharing);
      const [ofQuery, , ...queryStrides] = placeOf(calls, query, [item, head, top, 0]);
      const [ofMask, , ...maskStrides] = mask ? placeOf(calls, mask, [item, head, top, 0]) : [0, 0, 0, 0, 0];
      const keyRows = [key, value].map((operand) => placeOf(calls, operand, [item, group, 0, 0]));
      // In a cache, the groups of one position lie side by side, so only a sweep over the heads reads it in order.
      const interleaved = keyRows.map(([, , ofGroup, ofPosition]) => I.less(ofGroup, ofPosition));
      const joins = I.and(I.equal(queries, 1), ...interleaved);
      const [place, taken] = sweep(calls, part, joinable ? joinable / together : 1, joins);
      const result = I.add(calls.scratch, working, I.mul(place, together, 4 * padded(width)));
      calls.call(
        "attention",
        ...[calls.scratch, result, I.sub(bottom, top), I.mul(taken, together), together, inGroup, sharing],
        ...[keys, channels, width, bytesPerElement(query.dtype)],
        ...[ofQuery, ...queryStrides.slice(0, 2)],
        ...keyRows.flatMap(([address, , ofGroup, ofPosition]) => [address, ofGroup, ofPosition]),
        ...[ofMask, ...maskStrides],
        ...[placeOf(calls, offset, [item])[0], top, ...window.map((reach) => reach ?? -1), Number(rounds)],
        ...[scale / (softcap || 1), softcap, request.hidden].map(floatBits),
      );
      return {
        start: [item, top, head, 0],
        end: [I.add(item, 1), bottom, I.add(head, together), width],
        address: result,
        strides: [0, together * padded(width), padded(width), 1],
      };
    },
  };
  // Heads lie inside positions, where the product that follows wants them.
  const result = graph.add("float32", [batch, queries, heads, width], { kind: "blocks", kernel });
  return converted(graph, transposed(graph, result, [0, 2, 1, 3]), query.dtype);
}

export const ATTENTION_KERNEL: KernelOf<"attention"> = {
  primitive: "attention",
  accepts: () => true,
  cost: (request) => estimate(operationsOf(request)) / 14,
  plan,
};
