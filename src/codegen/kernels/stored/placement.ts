// Lays a weight's strips, scales and zero points out in memory, and describes them to the kernels.

import type { Operand, Term } from "../../../algebra/formula.js";
import * as F from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import { bytesPerElement } from "../../../base/dtype.js";
import type { KernelCalls } from "../../stages/block-kernel.js";
import type { StageGraph } from "../../stages/graph.js";
import type { Stage } from "../../stages/stage.js";
import { readsOnlyConstants, someTerm } from "../operands/formulas.js";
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

/** Where something lies: `within` is its index in a strip's first block. */
interface Part {
  readonly stage: Stage;
  readonly within: readonly number[];
}

const isNarrow = ({ kind, dtype }: Term): boolean => kind === "load" && bytesPerElement(dtype) < 4;

/**
 * Parameters that change from run to run would have the codes copied each time. Those that are stored in fewer than 32
 * bits stay that small in an artifact that is shipped, and joining them at load would take room for a second copy of the
 * codes.
 */
const mayJoin = ({ options }: StageGraph, term: Term): boolean =>
  readsOnlyConstants(term) && (options.mayWiden || !someTerm(term, isNarrow));

/**
 * Each block's codes and then its parameters, as (batch, strips, blocks, vectors, lanes). A processor does not fetch a
 * second, slow stream ahead.
 */
function joinBlocks(graph: StageGraph, weight: CodedWeight, terms: readonly Term[]): Stage {
  const { shape, block } = weight;
  const [pairs, vectors] = [block / 2, stripColumns(weight) / 4];
  const codes = packCodes(weight, shape[1]);
  const inBlocks = (count: number) => [...codes.shape.slice(0, 2), shape[1] / block, count, 4];
  const parts = [
    graph.compute(inBlocks(pairs), ([item, strip, at, pair, lane]) =>
      codes.at([item, strip, I.add(I.mul(at, pairs), pair), lane]),
    ),
    ...terms.map((term) =>
      graph.compute(inBlocks(vectors), ([item, strip, at, vector, lane]) =>
        F.reinterpret(packParameter(weight, term).at([item, strip, at, I.add(I.mul(vector, 4), lane)]), "int32"),
      ),
    ),
  ];
  const definition = { kind: "concatenation", parts, axis: 3 } as const;
  const joined = graph.add("int32", inBlocks(pairs + vectors * terms.length), definition, "dense");
  offerCodes(graph, weight, joined, ([item, strip, pair, lane]) =>
    joined.at([item, strip, ...I.divMod(pair, pairs), lane]),
  );
  for (const [place, term] of terms.entries()) {
    offerParameter(graph, weight, term, joined, ([item, strip, at, column]) => {
      const [vector, lane] = I.divMod(column, 4);
      return F.reinterpret(joined.at([item, strip, at, I.add(vector, pairs + place * vectors), lane]), term.dtype);
    });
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
  const joins = real && shape[1] % block === 0 && terms.every((term) => mayJoin(graph, term));
  const width = stripColumns(weight);
  const codes = once(`codes ${form}`, () => {
    if (joins) return joinBlocks(graph, weight, terms);
    const packed = graph.demanded(packCodes(weight, depth), "dense");
    offerCodes(graph, weight, packed, packed.at);
    return packed;
  });
  const parameters = terms.map((term, place): Part => {
    if (joins) return { stage: codes, within: [block / 2 + (place * width) / 4, 0] };
    const stage = once(`parameter ${place}`, () => {
      const packed = graph.demanded(packParameter(weight, term), "dense");
      offerParameter(graph, weight, term, packed, packed.at);
      return packed;
    });
    return { stage, within: [0] };
  });
  const [scales, zeros] = real ? parameters : [undefined, ...parameters];
  const table = packTable(graph, weight);
  return {
    operands: [...new Set([codes, ...parameters.map(({ stage }) => stage), table ?? []].flat())],
    describe(calls, at, item, column) {
      const address = (part?: Part) =>
        part ? calls.address(part.stage, [item, I.div(column, width), 0, ...part.within]) : 0;
      calls.call(
        "describe_codes",
        ...[
          at,
          address({ stage: codes, within: joins ? [0, 0] : [0] }),
          bits,
          depth / 2,
          address(scales),
          address(zeros),
        ],
        ...[Math.max(1, Math.ceil(shape[1] / block)), Math.min(30, Math.log2(block / 2))],
        ...[joins ? 4 * width * terms.length : 0, table ? calls.address(table) : 0],
      );
    },
  };
}
