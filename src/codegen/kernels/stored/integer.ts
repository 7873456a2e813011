// Integer products on codes of 8 bits, on the kernels of assembly/kernels/stored/integer.ts and strassen.ts.

import type { Operand } from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import type { KernelCalls } from "../../stages/block-kernel.js";
import type { StageGraph } from "../../stages/graph.js";
import { magnitudeOf, rangeOfTerm } from "../operands/magnitude.js";
import { INTERLEAVED, INTERLEAVING, MOST_BLOCK_ROWS, PANEL, type Panels, type Task, TILE_ROWS } from "../packing.js";
import { DESCRIPTION_BYTES, packStrips } from "./placement.js";
import { codedWeight } from "./strips.js";

/** Strassen's method cuts every axis into this many parts, and adds as many elements in 16 bits. */
const PARTS = 4;
const ROW_UNIT = PARTS * TILE_ROWS;

/** Fewer rows do not repay those sums. */
const fewestRows = (columns: number): number => (columns < 512 ? 48 : 32);

/** The work memory holds the description of the codes, each row's total, and then what Strassen's method needs. */
const TOTALS = DESCRIPTION_BYTES;
const PRODUCTS = TOTALS + 4 * MOST_BLOCK_ROWS;
/** The work of `gemm_strassen`. The left factors follow. */
const WORK_BYTES = { pair: 56, row: 280 };

/** Gives the number of rows that it has multiplied. */
function multiplyParts(calls: KernelCalls, task: Task, pairs: number, fewest: number): Int {
  const { left, fresh, count, panels, output, work } = task;
  const rows = I.mul(I.less(fewest - 1, count), I.div(count, ROW_UNIT), ROW_UNIT);
  if (left.step !== INTERLEAVED || rows === 0) return 0;
  const products = I.add(work, PRODUCTS);
  const factors = I.add(products, WORK_BYTES.pair * pairs, I.mul(WORK_BYTES.row, rows));
  calls.call("strassen_rows", left.address, I.mul(rows, fresh), pairs, factors);
  calls.call("gemm_strassen", factors, rows, I.add(work, TOTALS), work, panels, ...output, products);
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
  const fewest = fewestRows(columns);
  const interleavedRows = ROW_UNIT * Math.floor(INTERLEAVING.bytes / (4 * pairs * ROW_UNIT));
  const cuts =
    pairs % PARTS === 0 &&
    columns % (PARTS * PANEL) === 0 &&
    4 * pairs >= INTERLEAVING.rowBytes &&
    interleavedRows >= fewest &&
    PARTS * magnitudeOf(left) < 2 ** 15;
  return {
    operands,
    mostRows: cuts ? interleavedRows : undefined,
    unit: cuts ? PARTS * PANEL : PANEL,
    workBytes: (rows) =>
      PRODUCTS + (cuts && rows >= fewest ? WORK_BYTES.pair * pairs + (WORK_BYTES.row + (49 * pairs) / 4) * rows : 0),
    multiply(calls, task) {
      const { left, fresh, item, first, panels, output, work } = task;
      const [totals, [sums, stride]] = [I.add(work, TOTALS), output];
      describe(calls, work, item, first);
      calls.call("row_totals", left.address, left.stride, left.step, I.mul(task.count, fresh), pairs, totals);
      const done = cuts ? multiplyParts(calls, task, pairs, fewest) : 0;
      const count = I.sub(task.count, done);
      if (count === 0) return;
      const rows = [I.add(left.address, I.mul(done, left.stride)), left.stride, left.step, count];
      const rest = [I.add(sums, I.mul(done, stride)), stride];
      calls.call("gemm_codes_i16", ...rows, I.add(totals, I.mul(4, done)), work, panels, ...rest);
    },
  };
}
