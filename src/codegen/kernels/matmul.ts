// Matrix products on the packed kernels.

import type { Operand } from "../../algebra/formula.js";
import * as F from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import type { MatrixProduct } from "../../algebra/lowering.js";
import { highOf, lowOf } from "../../algebra/polynomial.js";
import { bytesPerElement } from "../../base/dtype.js";
import { converted } from "../../ops/views.js";
import { aligned, span } from "../parts.js";
import { type BlockKernel, type KernelCalls, outputOf, sweep } from "../stages/block-kernel.js";
import type { StageGraph } from "../stages/graph.js";
import type { Element, Stage } from "../stages/stage.js";
import { estimate } from "../stages/terms.js";
import { type Kernel, LAST_RESORT } from "./kernel.js";
import {
  type Arithmetic,
  arithmeticFor,
  type Blocking,
  blockingFor,
  INTERLEAVED,
  INTERLEAVING,
  PANEL,
  type Panels,
  type Rounding,
  type Rows,
  TILE_ROWS,
  tileCycles,
} from "./packing.js";
import { panelsOf } from "./stored/panels.js";

export interface Product {
  /** Of the result. The batch may come before or after the rows, and the columns come last. */
  readonly shape: readonly [Int, Int, Int];
  readonly rowAxis: 0 | 1;
  readonly depth: Int;
  readonly left: Stage;
  readonly weights: Panels;
  readonly arithmetic: Arithmetic;
  readonly block: Blocking;
  /** What `rows` needs, from the start of the scratch memory. */
  readonly scratchBytes: number;
  /** `fresh` is 0 if the task before asked for the same rows. */
  rows(calls: KernelCalls, item: Int, top: Int, count: Int, fresh: Int): Rows;
}

/** The bytes of a row in a block's interleaved copy, or 0 if it is better read where it is. */
function interleavedBytes({ shape, rowAxis, depth, weights, arithmetic, block }: Product): number {
  const bytes = 4 * Math.ceil(highOf(depth) / arithmetic.perWord);
  const repays =
    estimate(shape[2]) >= INTERLEAVING.columns &&
    highOf(shape[rowAxis]) >= INTERLEAVING.rows &&
    bytes >= INTERLEAVING.rowBytes;
  return repays && !weights.rounding && typeof depth === "number" && block.rows * bytes <= INTERLEAVING.bytes
    ? bytes
    : 0;
}

/** The sums of a sweep stay in the first-level cache. */
const SWEEP_COLUMNS = 4096;

export function packedProduct(graph: StageGraph, product: Product): Stage {
  const { shape, rowAxis, depth, weights, arithmetic, block } = product;
  const [rows, batch, columns] = [shape[rowAxis], shape[1 - rowAxis], shape[2]];
  const swept = lowOf(rows) > 1 ? 1 : Math.max(1, Math.ceil(Math.min(SWEEP_COLUMNS, highOf(columns)) / block.columns));
  const work = aligned(product.scratchBytes + 4 * Math.max(block.rows, swept) * block.columns);
  const [copy, rowBytes] = [aligned(work + weights.workBytes(block.rows)), interleavedBytes(product)];
  const arranged = <T>(item: T, row: T, column: T) => (rowAxis === 0 ? [row, item, column] : [item, row, column]);
  const kernel: BlockKernel = {
    operands: [product.left, ...weights.operands],
    grid: [batch, I.ceilDiv(rows, block.rows), I.ceilDiv(columns, block.columns)],
    scratchBytes: copy + block.rows * rowBytes,
    operations: I.mul(2, depth, ...shape),
    finishes: arithmetic.sum === "float32" && I.mod(columns, weights.unit) === 0 && lowOf(depth) > 0,
    write(calls, [item, rowBlock, columnBlock]) {
      const [top, bottom] = span(rowBlock, block.rows, rows);
      const [first, last] = span(columnBlock, block.columns, columns);
      const count = I.sub(bottom, top);
      const fresh = I.or(calls.firstInRange, I.equal(columnBlock, 0));
      let left = product.rows(calls, item, top, count, fresh);
      if (rowBytes && left.step === 4) {
        const address = I.add(calls.scratch, copy);
        calls.call("interleave_rows", left.address, left.stride, I.mul(count, fresh), rowBytes / 4, address);
        left = { address, stride: rowBytes, step: INTERLEAVED };
      }
      // A lone row is bound by memory, which gives long streams far faster than short ones.
      const [place, taken] = sweep(calls, columnBlock, swept, I.equal(rows, 1));
      const tile = {
        start: arranged(item, top, first),
        end: arranged(I.add(item, 1), bottom, last),
        address: I.add(calls.scratch, product.scratchBytes, I.mul(place, 4 * block.columns)),
        strides: arranged(0, block.columns, 1),
      };
      const { address, stride, finish } = outputOf(calls, tile, rowAxis);
      const width = swept > 1 ? I.min(I.mul(taken, block.columns), I.sub(columns, first)) : I.sub(last, first);
      const panels = I.mul(I.ceilDiv(width, weights.unit), weights.unit / PANEL);
      const output = [address, stride, ...(arithmetic.sum === "float32" ? finish : [])];
      weights.multiply(calls, { left, fresh, count, item, first, panels, output, work: I.add(calls.scratch, work) });
      return tile;
    },
  };
  return graph.add(arithmetic.sum, shape, { kind: "blocks", kernel });
}

const shapeOf = ({ a, b }: MatrixProduct) => [a.shape[0], a.shape[1], b.shape[2]] as const;

/** A step of its own, so that threads share the work and products share the result. Gives (batch, rows, bytes). */
function roundedRows(graph: StageGraph, source: Operand, { parameters, rowBytes }: Rounding): Stage {
  const [batch, rows] = source.shape;
  const inputs = [graph.demanded(converted(graph, source, "float32"), "dense")];
  const outputs: Stage[] = [];
  const work = { tasks: I.mul(batch, I.ceilDiv(rows, TILE_ROWS)), operations: I.mul(16, ...source.shape) };
  const integers = [rows, ...parameters];
  const by = graph.add("uint8", [], { kind: "call", name: "round_tile", inputs, outputs, integers, work });
  outputs.push(graph.add("uint8", [batch, rows, rowBytes], { kind: "written", by }));
  return outputs[0];
}

function leftOperand(graph: StageGraph, a: Operand, { operand, perWord }: Arithmetic, { rounding }: Panels): Stage {
  if (rounding) return graph.once(`rounded ${rounding.parameters}`, a, () => roundedRows(graph, a, rounding));
  const source = converted(graph, a, operand);
  if (perWord === 1) return graph.demanded(source, "strided");
  const shape = a.shape.with(2, I.mul(I.ceilDiv(a.shape[2], perWord), perWord));
  const element: Element = I.same(shape[2], a.shape[2]) ? source.at : (index) => F.atOr(source, index, 0);
  return graph.once("whole words", a, () => graph.compute(shape, element, "rows"));
}

function onPanels(graph: StageGraph, product: MatrixProduct): Operand {
  const { a, b, dtype } = product;
  const [, rows, depth] = a.shape;
  const shape = shapeOf(product);
  const arithmetic = arithmeticFor(a.dtype, b.dtype, dtype) as Arithmetic;
  const { perWord } = arithmetic;
  const weights = panelsOf(graph, b, a, arithmetic);
  const left = leftOperand(graph, a, arithmetic, weights);
  const result = packedProduct(graph, {
    shape,
    rowAxis: 1,
    left,
    depth,
    weights,
    arithmetic,
    block: blockingFor(rows, depth, shape[2], weights),
    scratchBytes: 0,
    rows(calls, item, top) {
      const [, stride, step] = calls.strides(left).map((elements) => I.mul(elements, bytesPerElement(left.dtype)));
      return { address: calls.address(left, [item, top, 0]), stride, step: I.mul(step, perWord) };
    },
  });
  return converted(graph, result, dtype);
}

export const PRODUCT_KERNELS: readonly Kernel[] = [
  {
    primitive: "matmul",
    accepts: ({ a, b, dtype }) => !!arithmeticFor(a.dtype, b.dtype, dtype) && ![...a.shape, ...b.shape].includes(0),
    cost: ({ a, b, dtype }) =>
      tileCycles(
        I.mul(a.shape[0], a.shape[1]),
        a.shape[2],
        b.shape[2],
        arithmeticFor(a.dtype, b.dtype, dtype) as Arithmetic,
      ),
    plan: onPanels,
  },
  {
    primitive: "matmul",
    accepts: () => true,
    cost: () => LAST_RESORT,
    plan: (graph, { a, b, dtype }) =>
      graph.compute(shapeOf({ a, b, dtype }), ([item, row, column]) =>
        F.reduce("add", [a.shape[2]], ([k]) =>
          F.mul(F.cast(a.at([item, row, k]), dtype), F.cast(b.at([item, k, column]), dtype)),
        ),
      ),
  },
];
