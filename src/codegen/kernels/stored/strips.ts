// Packs a quantised constant weight into the strips of assembly/kernels/stored/codes.ts.

import type { Operand, Term } from "../../../algebra/formula.js";
import * as F from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import { bytesOf } from "../../../base/dtype.js";
import { shifted } from "../../../ops/quantized/blocks/fields.js";
import type { StageGraph } from "../../stages/graph.js";
import type { Element, Stage } from "../../stages/stage.js";
import { dependsOn, readsOnlyConstants, termAt, writtenOut } from "../operands/formulas.js";
import { rangeOfTerm } from "../operands/magnitude.js";
import { type Quantized, quantizedFormOf } from "../operands/quantized.js";
import { offerCopy } from "../operands/tables.js";

/** A (batch, K, N) weight whose codes are constants, with its terms written out. */
export interface CodedWeight extends Quantized {
  readonly shape: readonly number[];
  readonly bits: number;
  /** What makes a code unsigned. */
  readonly bias: number;
  /** The rows that share a scale and a zero point: a power of two, or infinite if all do. */
  readonly block: number;
  /** Whether it is packed for assembly/kernels/stored/relaxed.ts. */
  readonly inBytes?: boolean;
  /** Whether the top code of each 16 bits is stored less the middle one, as a signed field. */
  readonly signedTop?: boolean;
}

const SHORTEST_BLOCK = 16;
const LONGEST_BLOCK = 1024;

function blockOf(terms: readonly Term[], variables: readonly Int[], depth: number): number | undefined {
  if (!terms.some((term) => dependsOn(term, variables[1]))) return Infinity;
  for (let block = LONGEST_BLOCK; block >= SHORTEST_BLOCK; block /= 2) {
    const within = I.variable(block);
    const index = variables.with(1, I.add(I.mul(I.variable(Math.ceil(depth / block)), block), within));
    if (block < depth && !terms.some((term) => dependsOn(termAt(term, variables, index), within))) return block;
  }
  return undefined;
}

/** With `bits`, the codes take that many although fewer may do. */
export function codedWeight(weight: Operand, bits?: number): CodedWeight | undefined {
  const { shape } = weight;
  const form = quantizedFormOf(weight);
  if (!form || !I.isStatic(shape)) return undefined;
  const code = writtenOut(form.code);
  if (!readsOnlyConstants(code)) return undefined;
  const [zero, scale] = [form.zero, form.scale].map((term) => term && writtenOut(term));
  const block = blockOf([zero ?? [], scale ?? []].flat(), form.variables, shape[1]);
  const [low, high] = rangeOfTerm(code);
  const fits = (width: number) => (low < 0 ? Math.max(-low - 1, high) * 2 : high) < 2 ** width;
  if (!block || (form.table && (low < 0 || high > 15))) return undefined;
  const width = bits ?? (form.table ? 4 : ([2, 4].find(fits) ?? 8));
  return { ...form, code, zero, scale, shape, block, bits: width, bias: low < 0 ? 2 ** (width - 1) : 0 };
}

export const stripColumns = ({ bits }: CodedWeight): number => 64 / bits;

/** Past the edges the last row or column repeats. Those products are with zeros, or are dropped. */
const elementOf = (term: Term, { variables, shape }: CodedWeight, index: readonly Int[]): Term =>
  termAt(
    term,
    variables,
    index.map((value, axis) => I.min(value, shape[axis] - 1)),
  );

/** Which 32-bit lane holds a code, and from which bit on, by its row in the pair and its column in the strip. */
function placeOf({ bits, inBytes }: CodedWeight, row: Int, column: Int): [lane: Int, bit: Int] {
  return inBytes
    ? [I.div(I.mod(column, 8), 2), I.add(I.mul(I.mod(column, 2), 16), I.mul(row, 8), I.mul(I.div(column, 8), bits))]
    : [I.mod(column, 4), I.add(I.mul(row, 16), I.mul(I.div(column, 4), bits))];
}

const flipped = ({ signedTop }: CodedWeight, word: Term): Term =>
  signedTop ? F.lane("bitwise_xor", word, F.literal("int32", 0x80008000 | 0)) : word;

/** As (batch, strips, pairs, lanes), for at least `depth` rows. */
export function packCodes(weight: CodedWeight, depth: number): Operand {
  const { bias, shape, code } = weight;
  const width = stripColumns(weight);
  const places = Array.from({ length: 2 * width }, (_, at) => {
    const [row, column] = [Math.floor(at / width), at % width];
    const [lane, bit] = placeOf(weight, row, column) as number[];
    return lane === 0 ? [{ row, column, bit }] : [];
  }).flat();
  const element = ([item, strip, pair, lane]: readonly Int[]) => {
    const first = I.add(I.mul(strip, width), I.mul(lane, weight.inBytes ? 2 : 1));
    const fields = places.map(({ row, column, bit }) => {
      const index = [item, I.add(I.mul(pair, 2), row), I.add(first, column)];
      return shifted(F.cast(elementOf(code, weight, index), "int32"), bit);
    });
    const biases = places.reduce((sum, { bit }) => sum | (bias << bit), 0);
    const word = [...fields, ...(biases ? [F.literal("int32", biases)] : [])].reduce((sum, field) => F.add(sum, field));
    return flipped(weight, word);
  };
  return { dtype: "int32", shape: [shape[0], Math.ceil(shape[2] / width), Math.ceil(depth / 2), 4], at: element };
}

/** `read` takes an index of what `packCodes` made. */
export function offerCodes(graph: StageGraph, weight: CodedWeight, packed: Stage, read: Element): void {
  const { bits, bias, shape, code, variables } = weight;
  const width = stripColumns(weight);
  offerCopy(graph, {
    packed,
    shape,
    original: (index) => termAt(code, variables, index),
    at([item, row, column]) {
      const [lane, place] = placeOf(weight, I.mod(row, 2), I.mod(column, width));
      const word = flipped(weight, read([item, I.div(column, width), I.div(row, 2), lane]));
      return F.cast(F.sub(F.and(F.lane("right_shift", word, F.fromInt(place)), 2 ** bits - 1), bias), code.dtype);
    },
  });
}

const blockRows = ({ block, shape }: CodedWeight): number => Math.min(block, shape[1]);

/** As (batch, strips, blocks, columns of a strip). */
export function packParameter(weight: CodedWeight, term: Term): Operand {
  const { shape } = weight;
  const [width, block] = [stripColumns(weight), blockRows(weight)];
  return {
    dtype: term.dtype,
    shape: [shape[0], Math.ceil(shape[2] / width), Math.ceil(shape[1] / block), width],
    at: ([item, strip, at, column]) =>
      elementOf(term, weight, [item, I.mul(at, block), I.add(I.mul(strip, width), column)]),
  };
}

/** `read` takes an index of what `packParameter` made. */
export function offerParameter(graph: StageGraph, weight: CodedWeight, term: Term, packed: Stage, read: Element): void {
  const [width, block] = [stripColumns(weight), blockRows(weight)];
  offerCopy(graph, {
    packed,
    shape: weight.shape,
    original: (index) => termAt(term, weight.variables, index),
    at: ([item, row, column]) => read([item, I.div(column, width), I.div(row, block), I.mod(column, width)]),
  });
}

/** Four planes, which each hold one byte of every entry. */
export function packTable(graph: StageGraph, weight: CodedWeight): Stage | undefined {
  const bytes = weight.table && bytesOf(weight.table.data);
  if (!bytes) return undefined;
  const data = Uint8Array.from(bytes, (_, at) => bytes[4 * (at % 16) + (at >> 4)]);
  return graph.constant({ dtype: "uint8", shape: [64], data });
}

/** For a float product, the zero points less the middle code, unless they all are that. */
export function floatZeros({ zero = F.literal("int32", 0), bias, bits, table }: CodedWeight): Term | undefined {
  const offset = bias - 2 ** (bits - 1);
  const isMiddle = rangeOfTerm(zero).every((end) => end + offset === 0);
  return table || isMiddle ? undefined : F.add(F.cast(zero, "float32"), offset);
}
