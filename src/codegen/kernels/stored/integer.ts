// Integer products on codes of 8 bits, on the kernels of assembly/kernels/stored/integer.ts and strassen.ts.

import type { Operand } from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import type { KernelCalls } from "../../stages/block-kernel.js";
import type { StageGraph } from "../../stages/graph.js";
import { magnitudeOf, rangeOfTerm } from "../operands/magnitude.js";
import { INTERLEAVED, MOST_BLOCK_ROWS, PANEL, type Panels, type Task, TILE_ROWS } from "../packing.js";
import { DESCRIPTION_BYTES, packStrips } from "./placement.js";
import { codedWeight } from "./strips.js";

/** Fewer rows do not repay the sums of weights that Strassen's method takes. */
const FEWEST_HALVED = 40;
/** Twice this, with a code added to each, fits 16 bits. */
const LARGEST_HALVED = 2 ** 14 - 512;

/** The work memory holds the description of the codes, each row's total, and then what Strassen's method needs. */
const TOTALS = DESCRIPTION_BYTES;
const HALVES = TOTALS + 4 * MOST_BLOCK_ROWS;
/** For each pair and for each row, in `gemm_strassen`. The sums of rows follow. */
const FACTOR_BYTES = 112;

/** Gives the number of rows that it has multiplied. */
function multiplyHalves(calls: KernelCalls, { left, fresh, count, panels, output, work }: Task, pairs: number): Int {
  const unit = 2 * TILE_ROWS;
  const rows = I.mul(I.less(FEWEST_HALVED - 1, count), I.div(count, unit), unit);
  if (left.step !== INTERLEAVED || rows === 0) return 0;
  const factors = I.add(work, HALVES);
  const sums = I.add(factors, I.mul(FACTOR_BYTES, I.add(pairs, rows)));
  calls.call("strassen_rows", left.address, I.mul(rows, fresh), pairs, sums);
  calls.call("gemm_strassen", left.address, sums, rows, work, panels, ...output, factors);
  return rows;
}

export function integerPanels(graph: StageGraph, operand: Operand, left: Operand): Panels | undefined {
  const weight = codedWeight(operand, 8);
  const largestZero = weight?.zero ? Math.max(...rangeOfTerm(weight.zero).map(Math.abs)) : 0;
  // The kernel subtracts the zero point in 32 bits, so the difference must not wrap around in 16.
  if (weight?.block !== Infinity || largestZero > 2 ** 14) return undefined;
  const { operands, describe } = packStrips(graph, operand, { ...weight, signedTop: true }, false);
  const [, depth, columns] = weight.shape;
  const pairs = Math.ceil(depth / 2);
  const halves =
    pairs % 2 === 0 && columns % (2 * PANEL) === 0 && Math.max(largestZero, magnitudeOf(left)) <= LARGEST_HALVED;
  return {
    operands,
    unit: halves ? 2 * PANEL : PANEL,
    workBytes: (rows) =>
      HALVES + (halves && rows >= FEWEST_HALVED ? FACTOR_BYTES * (pairs + rows) + 5 * rows * pairs : 0),
    multiply(calls, task) {
      const { left, fresh, item, first, panels, output, work } = task;
      describe(calls, work, item, first);
      const done = halves ? multiplyHalves(calls, task, pairs) : 0;
      const count = I.sub(task.count, done);
      if (count === 0) return;
      const rows = [I.add(left.address, I.mul(done, left.stride)), left.stride, left.step];
      const [totals, [sums, stride]] = [I.add(work, TOTALS), output];
      calls.call("row_totals", ...rows, I.mul(count, fresh), pairs, totals);
      calls.call("gemm_codes_i16", ...rows, count, totals, work, panels, I.add(sums, I.mul(done, stride)), stride);
    },
  };
}
