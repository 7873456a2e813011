// What matrix products and convolutions share: the arithmetic that they run on, packed weights, and block sizes.

import type { Operand } from "../../algebra/formula.js";
import * as F from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { highOf } from "../../algebra/polynomial.js";
import { bytesPerElement, type DType, isInteger } from "../../base/dtype.js";
import { converted } from "../../ops/views.js";
import { evenPart } from "../parts.js";
import type { KernelCalls } from "../stages/block-kernel.js";
import type { StageGraph } from "../stages/graph.js";
import type { Stage } from "../stages/stage.js";
import { estimate } from "../stages/terms.js";
import { offerCopy } from "./operands/tables.js";

/** The columns of one panel of packed weights, and the rows of the register tile. */
export const PANEL = 8;
export const TILE_ROWS = 4;
export const MOST_BLOCK_ROWS = 128;

/** Processor cycles for one word times one column, measured on the register tile. */
export const MULTIPLY_CYCLES = 0.172;

/** The kernels step through the summed axis in 32-bit words: one float32, or two int16. */
export interface Arithmetic {
  readonly suffix: "f32" | "i16";
  readonly operand: DType;
  readonly sum: DType;
  readonly perWord: number;
}

export function arithmeticFor(a: DType, b: DType, result: DType): Arithmetic | undefined {
  if (result === "float32" || result === "float16")
    return { suffix: "f32", operand: "float32", sum: "float32", perWord: 1 };
  const fits = (dtype: DType) => dtype === "int8" || dtype === "uint8" || dtype === "int16";
  const narrow = isInteger(result) && bytesPerElement(result) <= 4;
  return fits(a) && fits(b) && narrow ? { suffix: "i16", operand: "int16", sum: "int32", perWord: 2 } : undefined;
}

/** Of the register tile on this many rows, whose sums have `depth` terms. */
export const tileCycles = (rows: Int, depth: Int, columns: Int, { perWord }: Arithmetic): number =>
  estimate(I.mul(rows, I.ceilDiv(depth, perWord), I.ceilDiv(columns, PANEL))) * PANEL * MULTIPLY_CYCLES;

/** (batch, K, N) as (batch, panels, words of K, 8 columns, elements of a word), with zeros past the edges. */
export function packed(graph: StageGraph, source: Operand, perWord: number): Stage {
  const [batch, depth, columns] = source.shape;
  const shape = [batch, I.ceilDiv(columns, PANEL), I.ceilDiv(depth, perWord), PANEL, perWord];
  const element = ([item, panel, word, column, part]: readonly Int[]) =>
    F.atOr(source, [item, I.add(I.mul(word, perWord), part), I.add(I.mul(panel, PANEL), column)], 0);
  const panels = graph.compute(shape, element, "dense");
  offerCopy(graph, {
    packed: panels,
    shape: source.shape,
    original: source.at,
    at: ([item, k, column]) =>
      panels.at([item, I.div(column, PANEL), I.div(k, perWord), I.mod(column, PANEL), I.mod(k, perWord)]),
  });
  return panels;
}

/** The step that tells a kernel that its rows are interleaved. */
export const INTERLEAVED = 1;

/** A smaller product does not repay the copy, and a larger copy would leave the second-level cache. */
export const INTERLEAVING = { columns: 128, rows: 8, rowBytes: 512, bytes: 800_000 };

/** Where a block's rows of the left operand are. In bytes. */
export interface Rows {
  readonly address: Int;
  readonly stride: Int;
  /** From one word of a row to the next. */
  readonly step: Int;
}

/** One block of a product. */
export interface Task {
  readonly left: Rows;
  /** 0 if the task before had the same rows, and left its `work` to this one. */
  readonly fresh: Int;
  readonly count: Int;
  readonly item: Int;
  /** Its first column. */
  readonly first: Int;
  /** 0 if an earlier task has multiplied them. */
  readonly panels: Int;
  /** The address and the stride of the sums, and for floats a finish. */
  readonly output: readonly Int[];
  /** Scratch memory for the kernel alone. */
  readonly work: Int;
}

export interface Rounding {
  /** The arguments of `round_rows` after the number of rows. */
  readonly parameters: readonly number[];
  readonly rowBytes: number;
}

/** A packed right operand, with the kernel that reads it. */
export interface Panels {
  readonly operands: readonly Stage[];
  /** The kernel writes this many columns at a time. */
  readonly unit: number;
  /** Set if it takes its left operand as assembly/kernels/stored/rounding.ts writes it. */
  readonly rounding?: Rounding;
  /** Set if it is slower on blocks of more rows. */
  readonly mostRows?: number;
  /** Its scratch memory, for blocks of this many rows. */
  workBytes(rows: number): number;
  multiply(calls: KernelCalls, task: Task): void;
}

/** In the type that the register tile multiplies. */
export function plainPanels(graph: StageGraph, given: Operand, { operand, perWord, suffix }: Arithmetic): Panels {
  const weights = graph.once(`packed ${operand}`, given, () =>
    packed(graph, converted(graph, given, operand), perWord),
  );
  return {
    operands: [weights],
    unit: PANEL,
    workBytes: () => 0,
    multiply(calls, { left, count, item, first, panels, output }) {
      const from = calls.address(weights, [item, I.div(first, PANEL), 0, 0, 0]);
      calls.call(
        `gemm_${suffix}`,
        left.address,
        left.stride,
        left.step,
        count,
        weights.shape[2],
        from,
        panels,
        ...output,
      );
    },
  };
}

export interface Blocking {
  readonly rows: number;
  readonly columns: number;
}

/** Rows that are prepared for a block are read once for each panel, so they should stay in the second-level cache. */
const PATCH_BYTES = 160_000;

/** An epilogue sets up each row anew, so blocks are wider where that leaves this many for threads to share. */
const FEWEST_WIDE_BLOCKS = 16;

/**
 * A block's result should stay in the first-level cache. With a short sum the epilogue weighs most, and it likes long
 * rows; with a long one the weights do, and more rows make more use of each panel.
 */
export function blockingFor(rows: Int, depth: Int, columns: Int, weights: Panels, patchBytes = 0): Blocking {
  const { unit, rounding, mostRows: suited = Infinity } = weights;
  const mostRows = Math.min(suited, PATCH_BYTES / patchBytes, (2 * PATCH_BYTES) / (rounding?.rowBytes ?? 0));
  const isShort = estimate(depth) <= 128;
  // Long sums go in narrow blocks even for one row, so that threads can share them evenly.
  if (highOf(rows) < TILE_ROWS) return { rows: TILE_ROWS, columns: evenPart(columns, isShort ? 256 : 64, 4 * PANEL) };
  const narrow = evenPart(columns, isShort ? 128 : 32, unit);
  const widest = 32 * Math.min(4, Math.floor(estimate(columns) / (32 * FEWEST_WIDE_BLOCKS)));
  return {
    rows: evenPart(
      rows,
      Math.min(MOST_BLOCK_ROWS, 4096 / narrow, Math.max(mostRows < 1 ? TILE_ROWS : 4 * TILE_ROWS, mostRows)),
      TILE_ROWS,
    ),
    columns: widest > narrow ? evenPart(columns, widest, unit) : narrow,
  };
}
