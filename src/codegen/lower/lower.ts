// Turns a straight-line function into stages.

import type { Operand } from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import type { Argument } from "../../algebra/lowering.js";
import { fail } from "../../base/diagnostics.js";
import { type NamedSize, namedSizes } from "../../ir/boundary.js";
import type { Expr, Fn, Var } from "../../ir/nodes.js";
import { type Type, typeText } from "../../ir/types.js";
import { childrenOf, topologicalOrder } from "../../ir/walk.js";
import { CertainFault, type KernelOptions, StageGraph } from "../stages/graph.js";
import { isFollowed, peekAll } from "../stages/peek.js";
import { asStage, type Stage } from "../stages/stage.js";
import { lowerCall } from "./operator-call.js";

/** A tensor, or the fields of a tuple or a constructor. */
type Lowered = Operand | readonly Lowered[];

export interface LoweredSegment {
  readonly graph: StageGraph;
  readonly inputs: readonly Stage[];
  readonly outputs: readonly Stage[];
}

function flatten(value: Lowered): Operand[] {
  const tensors: Operand[] = [];
  for (const pending = [value]; pending.length; ) {
    const next = pending.pop() as Lowered;
    if ("dtype" in next) tensors.push(next);
    else for (const field of next.toReversed()) pending.push(field);
  }
  return tensors;
}

/** Begins the name of a size that the compiler has named, which no message shows. */
export const MADE_UP = "\0";

/** For each parameter, a symbol for each axis that has a name. */
export function namedSymbols(fn: Fn): (Int | undefined)[][] {
  const symbols = new Map<NamedSize, Int>();
  const symbolOf = (size: NamedSize): Int => {
    const { max = I.LARGEST_SIZE, typical } = size;
    const name = size.name.startsWith(MADE_UP) ? undefined : size.name;
    // A symbol that could only be 0 would be a number.
    const symbol = symbols.get(size) ?? I.symbol(0, Math.max(1, Math.min(max, I.LARGEST_SIZE)), { name, typical });
    symbols.set(size, symbol);
    return symbol;
  };
  return namedSizes(fn).map((axes) => axes.map((size) => size && symbolOf(size)));
}

function inputsOf(graph: StageGraph, param: Var, type: Type, named: readonly (Int | undefined)[] = []): Lowered {
  if (type.kind === "tuple") return type.fields.map((field) => inputsOf(graph, param, field));
  if (type.kind !== "tensor") fail(`%${param.name} must hold tensors, not ${typeText(type)}`, param.span);
  const shape = type.shape.map((dim, axis) => (dim === "?" ? (named[axis] ?? I.symbol()) : dim));
  return graph.add(type.dtype, shape, { kind: "input" });
}

/** Checks each size that the type fixes and the value leaves open. */
function conform(graph: StageGraph, value: Lowered, type: Type): Lowered {
  if (!("dtype" in value)) {
    return type.kind === "tuple" ? value.map((field, index) => conform(graph, field, type.fields[index])) : value;
  }
  if (type.kind !== "tensor" || type.shape.every((dim, axis) => dim === "?" || dim === value.shape[axis])) return value;
  const shape = type.shape.map((dim, axis) => (dim === "?" ? value.shape[axis] : dim));
  const agrees = I.and(...shape.map((size, axis) => I.equal(size, value.shape[axis])));
  graph.require(agrees, [`expected ${typeText(type)}, but the shape is `, value.shape]);
  return graph.compute(shape, value.at);
}

function lowerBody(graph: StageGraph, fn: Fn, args: readonly Lowered[], group?: object): Lowered {
  const values = new Map<Expr, Lowered>();
  const bound = new Map<Expr, Expr>();
  const enter = (node: Expr) => {
    graph.origin = { operator: node.kind === "op" ? node.op.name : "", span: node.span, group: group ?? node };
  };
  const declare = (node: Expr, value: Lowered, type = node.type): Lowered => {
    enter(node);
    return conform(graph, value, type);
  };
  for (const [index, param] of fn.params.entries()) values.set(param, declare(param, args[index]));

  // A binding is reached through its variable, so one that nothing reads is never lowered.
  const needs = (node: Expr): readonly Expr[] => {
    if (node.kind === "call") return node.args;
    if (node.kind === "var") return bound.has(node) ? [bound.get(node) as Expr] : [];
    if (node.kind !== "block") return childrenOf(node);
    for (const { variable, value } of node.bindings) bound.set(variable, value);
    return [node.result];
  };
  const lower = (node: Expr, operands: readonly Lowered[]): Lowered => {
    switch (node.kind) {
      case "var":
      case "block":
        return values.get(node) ?? operands[0];
      case "constant":
        if (typeof node.value !== "number") return graph.constant(node.value);
        return fail(
          `meta[relay.Constant][${node.value}] has no data, because the text has no metadata section`,
          node.span,
        );
      case "op": {
        const result = lowerCall(graph, node.op, operands as readonly Argument[], node.attrs);
        // Following each link as it is made keeps a long chain of shape arithmetic within the budget of the next.
        if ("dtype" in result && isFollowed(result)) asStage(result).known ??= peekAll(result);
        return result;
      }
      case "tuple":
      case "construct":
        return operands;
      case "projection":
        return (operands[0] as readonly Lowered[])[node.index];
      default:
        if (node.kind === "call" && node.callee.kind === "fn")
          return lowerBody(graph, node.callee, operands, group ?? node);
        throw new Error(`a segment holds a node of kind ${node.kind}`);
    }
  };
  for (const node of topologicalOrder([fn.body], needs)) {
    enter(node);
    const operands = needs(node).map((operand) => values.get(operand) as Lowered);
    const value = lower(node, operands);
    values.set(node, node.kind === "tuple" ? value : declare(node, value));
  }
  return declare(fn, values.get(fn.body) as Lowered, fn.resultType);
}

/** With `deferFaults`, a check that must fail is left for run time: a guard may keep the segment from being reached. */
export function lowerSegment(
  fn: Fn,
  deferFaults: boolean,
  mayReorder: boolean,
  options: KernelOptions,
): LoweredSegment {
  const graph = new StageGraph(mayReorder, options);
  const named = namedSymbols(fn);
  const args = fn.params.map((param, index) => {
    graph.origin = { operator: "", span: param.span, group: param };
    return inputsOf(graph, param, param.type, named[index]);
  });
  const inputs = flatten(args).map(asStage);
  try {
    const outputs = flatten(lowerBody(graph, fn, args)).map((result) => {
      graph.origin = asStage(result).origin;
      return graph.demanded(result, "output");
    });
    return { graph, inputs, outputs };
  } catch (error) {
    if (!deferFaults || !(error instanceof CertainFault)) throw error;
    const [{ message, span }] = error.diagnostics;
    graph.events.push({ kind: "check", test: 0, message: [message], span });
    return { graph, inputs, outputs: [] };
  }
}
