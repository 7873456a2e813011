// Products on weights that stay in the form that they are stored in, on the kernels of assembly/kernels/stored.

import type { Operand } from "../../../algebra/formula.js";
import * as I from "../../../algebra/int.js";
import { elementCount } from "../../../base/dtype.js";
import { aligned } from "../../parts.js";
import type { StageGraph } from "../../stages/graph.js";
import { variablesFor } from "../../stages/stage.js";
import { operandOf } from "../operands/formulas.js";
import { constantElement } from "../operands/tables.js";
import { type Arithmetic, PANEL, type Panels, packed, plainPanels } from "../packing.js";
import { integerPanels } from "./integer.js";
import { DESCRIPTION_BYTES, packStrips } from "./placement.js";
import { type CodedWeight, codedWeight, stripColumns } from "./strips.js";

/** A smaller weight is widened once, at load: it takes little room either way. */
const LEAST_STORED = 2 ** 12;
/** A smaller one gains too little time to be worth rounding the other operand. */
const LEAST_ROUNDED = 2 ** 14;

/** A widened stretch of one panel. */
const WORK_BYTES = 512 * 32;
const GROUP_HEADER_BYTES = 16;

function halfPanels(graph: StageGraph, operand: Operand): Panels | undefined {
  const variables = variablesFor(operand.shape);
  const term = constantElement(operand, variables);
  const stored = term?.kind === "cast" ? term.args[0] : term;
  if (stored?.dtype !== "float16") return undefined;
  const halves = operandOf(stored, variables, operand.shape);
  const weights = graph.once("packed float16", operand, () => packed(graph, halves, 1));
  return {
    operands: [weights],
    unit: PANEL,
    workBytes: () => WORK_BYTES,
    multiply(calls, { left, count, item, first, panels, output, work }) {
      const from = calls.address(weights, [item, I.div(first, PANEL), 0, 0, 0]);
      calls.call(
        "gemm_f16",
        left.address,
        left.stride,
        left.step,
        count,
        operand.shape[1],
        from,
        panels,
        ...output,
        work,
      );
    },
  };
}

function widenedPanels(graph: StageGraph, operand: Operand, weight: CodedWeight): Panels {
  const { operands, describe } = packStrips(graph, operand, weight, true);
  return {
    operands,
    unit: stripColumns(weight),
    workBytes: () => WORK_BYTES + DESCRIPTION_BYTES,
    multiply(calls, { left, count, item, first, panels, output, work }) {
      const codes = I.add(work, WORK_BYTES);
      describe(calls, codes, item, first);
      calls.call(
        "gemm_codes_f32",
        left.address,
        left.stride,
        left.step,
        count,
        weight.shape[1],
        codes,
        panels,
        ...output,
        work,
      );
    },
  };
}

function roundedPanels(graph: StageGraph, operand: Operand, given: CodedWeight): Panels {
  const { bits, block, shape } = given;
  // Only such codes are sure to suit the relaxed dot product, and to leave room in its sums.
  const inBytes = !!graph.options.relaxedSimd && bits === 4;
  const weight = { ...given, inBytes, signedTop: bits === 4 && !inBytes };
  // The relaxed sums allow no more than 32. Longer groups than 64 would gain little and round more coarsely.
  const group = Math.min(block, inBytes ? 32 : 64);
  const { operands, describe } = packStrips(graph, operand, weight, true, group);
  const rowBytes = aligned(Math.ceil(shape[1] / group) * (GROUP_HEADER_BYTES + 2 * group));
  return {
    operands,
    unit: stripColumns(weight),
    rounding: { parameters: [shape[1], group, weight.inBytes ? 8 : 16, 2 ** (bits - 1), rowBytes], rowBytes },
    workBytes: () => WORK_BYTES + DESCRIPTION_BYTES,
    multiply(calls, { left, count, item, first, panels, output, work }) {
      const [kernel, codes] = [weight.inBytes ? "gemm_bytes" : `gemm_rounded_u${bits}`, I.add(work, WORK_BYTES)];
      describe(calls, codes, item, first);
      calls.call(kernel, left.address, rowBytes, count, group, codes, panels, ...output, work);
    },
  };
}

function storedPanels(graph: StageGraph, operand: Operand, left: Operand, { sum }: Arithmetic): Panels | undefined {
  const count = I.isStatic(operand.shape) ? elementCount(operand.shape) : 0;
  if (count < LEAST_STORED) return undefined;
  if (sum !== "float32") return integerPanels(graph, operand, left);
  const weight = codedWeight(operand);
  if (!weight) return halfPanels(graph, operand);
  const rounds = graph.mayReorder && count >= LEAST_ROUNDED && !weight.table;
  return (rounds ? roundedPanels : widenedPanels)(graph, operand, weight);
}

/** Packs a (batch, K, N) operand, in the smallest form that a kernel reads. `left` has what multiplies it. */
export const panelsOf = (graph: StageGraph, operand: Operand, left: Operand, arithmetic: Arithmetic): Panels =>
  storedPanels(graph, operand, left, arithmetic) ?? plainPanels(graph, operand, arithmetic);
