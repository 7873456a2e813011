// Lays a weight's strips, scales and zero points out in memory, and describes them to the kernels.

import type { Operand, Term } from "../../../algebra/formula.js";
import * as F from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import { reshaped } from "../../../ops/views.js";
import type { KernelCalls } from "../../stages/block-kernel.js";
import type { StageGraph } from "../../stages/graph.js";
import type { Stage } from "../../stages/stage.js";
import { readsOnlyConstants } from "../operands/formulas.js";
import {
  type CodedWeight,
  floatZeros,
  offerCodes,
  offerParameter,
  packCodes,
  packParameter,
  packTable,
  stripColumns,
} from "./strips.js";

/** The bytes that `describe` writes. */
export const DESCRIPTION_BYTES = 64;

export interface Strips {
  readonly operands: readonly Stage[];
  /** Writes the `Codes` of the strips from this column on. */
  describe(calls: KernelCalls, at: Int, item: Int, column: Int): void;
}

/** Where something starts in each strip. */
interface Part {
  readonly stage: Stage;
  readonly word: number;
}

/**
 * Each block's codes and then its parameters, as (batch, strips, blocks, words). A processor does not fetch a slow
 * stream of scales ahead, which costs one row a tenth of its time.
 */
function joinBlocks(graph: StageGraph, weight: CodedWeight, terms: readonly Term[]): Stage {
  const { shape, block } = weight;
  const [width, pairs] = [stripColumns(weight), block / 2];
  const codes = packCodes(graph, weight, shape[1]);
  const blocks = [...codes.shape.slice(0, 2), shape[1] / block];
  // Each part is a stage of its own, so that an artifact can hold it in its smallest form.
  const parameters = terms.map((term) => packParameter(graph, weight, term));
  const parts = [
    reshaped(graph, codes, [...blocks, 4 * pairs]),
    ...parameters.map(({ shape, at }) => graph.compute(shape, (index) => F.reinterpret(at(index), "int32"))),
  ];
  const words = 4 * pairs + width * terms.length;
  const joined = graph.demanded(
    graph.add("int32", [...blocks, words], { kind: "concatenation", parts, axis: 3 }),
    "dense",
  );
  offerCodes(graph, weight, joined, ([item, strip, pair, lane]) =>
    joined.at([item, strip, I.div(pair, pairs), I.add(I.mul(I.mod(pair, pairs), 4), lane)]),
  );
  for (const [place, term] of terms.entries()) {
    offerParameter(graph, weight, term, joined, (index) =>
      F.reinterpret(joined.at(index.with(3, I.add(index[3], 4 * pairs + place * width))), term.dtype),
    );
  }
  return joined;
}

/** The strips have a whole number of groups of `group` rows. */
export function packStrips(graph: StageGraph, operand: Operand, weight: CodedWeight, real: boolean, group = 2): Strips {
  const { bits, block, bias, shape, zero = F.literal("int32", 0), scale = F.literal("float32", 1) } = weight;
  const once = (part: string, make: () => Stage) => graph.once(`${part} ${bits} ${real}`, operand, make);
  const depth = Math.ceil(shape[1] / group) * group;
  const form = `${depth} ${weight.inBytes} ${weight.signedTop}`;
  const terms = real ? [scale, floatZeros(weight) ?? []].flat() : [F.add(F.cast(zero, "int32"), bias)];
  // Parameters that change from run to run would have the codes copied each time.
  const joins = real && shape[1] % block === 0 && terms.every(readsOnlyConstants);
  const width = stripColumns(weight);
  const codes = once(`codes ${form}`, () => {
    if (joins) return joinBlocks(graph, weight, terms);
    const packed = packCodes(graph, weight, depth);
    offerCodes(graph, weight, packed, packed.at);
    return packed;
  });
  const parameters = terms.map((term, place): Part => {
    if (joins) return { stage: codes, word: 2 * block + place * width };
    const stage = once(`parameter ${place}`, () => {
      const packed = packParameter(graph, weight, term);
      offerParameter(graph, weight, term, packed, packed.at);
      return packed;
    });
    return { stage, word: 0 };
  });
  const [scales, zeros] = real ? parameters : [undefined, ...parameters];
  const table = packTable(graph, weight);
  return {
    operands: [...new Set([codes, ...parameters.map(({ stage }) => stage), table ?? []].flat())],
    describe(calls, at, item, column) {
      const address = (part?: Part) =>
        part ? calls.address(part.stage, [item, I.div(column, width), 0, part.word]) : 0;
      calls.call(
        "describe_codes",
        ...[at, address({ stage: codes, word: 0 }), bits, depth / 2, address(scales), address(zeros)],
        ...[Math.max(1, Math.ceil(shape[1] / block)), Math.min(30, Math.log2(block / 2))],
        ...[joins ? 4 * width * terms.length : 0, table ? calls.address(table) : 0],
      );
    },
  };
}
