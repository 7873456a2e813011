// Follows sizes through the IR, and the small integer tensors that are computed from them. It has no rules of its own:
// it runs the operators' type rules and lowerings on symbols, as the code generator will.

import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import type { Argument } from "../../algebra/lowering.js";
import { type Atom, soleAtom, someAtom } from "../../algebra/polynomial.js";
import { ByValue, isPlain, isShortSum, normalSize, symbolFor } from "../../algebra/sizes.js";
import type { Shaped } from "../../algebra/terms.js";
import { RelayError } from "../../base/diagnostics.js";
import { numbersOf } from "../../base/dtype.js";
import { dataOf } from "../../ir/make.js";
import type { Expr, Fn, OpCall } from "../../ir/nodes.js";
import { isStaticShape, type TensorType, type Type } from "../../ir/types.js";
import { annotatedValue, topologicalOrder } from "../../ir/walk.js";
import { StageGraph } from "../stages/graph.js";
import { isFollowed, peekAll } from "../stages/peek.js";
import type { Stage } from "../stages/stage.js";
import { namedSymbols } from "./lower.js";
import { lowerCall, typeContext } from "./operator-call.js";

interface TensorFacts extends Shaped {
  readonly elements?: readonly (Int | undefined)[];
}

/** Undefined for a value that is neither a tensor nor a tuple. */
type Facts = TensorFacts | readonly Facts[] | undefined;

/** Where a size can be read. The tensor is in scope wherever a value of that size is. */
export interface SizeSource {
  readonly tensor: Expr;
  readonly axis: number;
}

const isTensor = (facts: Facts): facts is TensorFacts => facts !== undefined && "dtype" in facts;
const isSmall = (type: Type): boolean => type.kind === "tensor" && isFollowed(type);

/** The one operand from which a call has all its run-time sizes. Most calls have one, and so need not run their rule. */
function leaderOf({ op, args, type }: OpCall): number | undefined {
  if (!op.traits?.broadcasts && !(op.pattern === "elementwise" && args.length === 1)) return undefined;
  let leader: number | undefined;
  for (let place = 0; place < args.length; place++) {
    const given = args[place].type;
    if (given.kind !== "tensor" || type.kind !== "tensor") return undefined;
    if (isStaticShape(given.shape)) continue;
    if (leader !== undefined || given.shape.length !== type.shape.length) return undefined;
    leader = place;
  }
  return leader;
}

/** Works a node out when it is first asked about. What it finds holds in every run in which the node has a value. */
export class SizeFollower {
  private readonly facts = new WeakMap<Expr, Facts>();
  private readonly values = new WeakMap<Expr, Expr>();
  private readonly sources = new WeakMap<Atom, SizeSource>();
  private readonly sums = new ByValue<Int>();

  /** With `typesOnly`, a large tensor's sizes are as its type gives them, whatever computes it. */
  constructor(private readonly typesOnly = false) {}

  /** Takes the names of sizes that a function gives its parameters to be true. */
  name(fn: Fn): this {
    for (const [index, named] of namedSymbols(fn).entries()) {
      const tensor = fn.params[index];
      if (!named.length) continue;
      for (const [axis, size] of named.entries()) if (size !== undefined) this.register(size, { tensor, axis });
      const { dtype } = tensor.type as TensorType;
      this.facts.set(tensor, this.settled(tensor, { dtype, shape: named as Int[] }));
    }
    return this;
  }

  /** Says that a node, such as a variable, has the value of another. */
  bind(node: Expr, value: Expr): void {
    this.values.set(node, value);
    this.facts.delete(node);
  }

  /** Of a tensor. Sizes that are known to be equal are `I.same`. */
  shapeOf(node: Expr): readonly Int[] {
    return (this.factsOf(node) as TensorFacts).shape;
  }

  /** Undefined unless the node is an integer scalar or a short vector. An element that hangs on data is undefined. */
  elementsOf(node: Expr): readonly (Int | undefined)[] | undefined {
    if (!isSmall(node.type)) return undefined;
    const { elements, shape } = this.factsOf(node) as TensorFacts;
    return elements ?? new Array(I.product(shape) as number).fill(undefined);
  }

  /** Undefined for a symbol that stands for a sum. */
  sourceOf(symbol: Atom): SizeSource | undefined {
    return this.sources.get(symbol);
  }

  private register(size: Int, source: SizeSource): Int {
    const atom = soleAtom(size);
    if (atom && !this.sources.has(atom)) this.sources.set(atom, source);
    return size;
  }

  /** Whether every symbol can be traced to a tensor, unlike one that a type rule has made up for a value in data. */
  private isTraced(value: Int): boolean {
    return !someAtom(
      value,
      (atom) => atom.kind === "symbol" && !this.sources.has(atom) && !(atom.sum && this.isTraced(atom.sum)),
    );
  }

  private needs(node: Expr): readonly Expr[] {
    const { type } = node;
    if (this.facts.has(node)) return [];
    if (type.kind === "tensor" && !isSmall(type) && (this.typesOnly || isStaticShape(type.shape))) return [];
    const value = this.values.get(node);
    if (value) return [value];
    if (node.kind === "op") return node.args;
    if (node.kind === "tuple") return node.fields;
    if (node.kind === "projection") return [node.tuple];
    // Any other block may compute its sizes from variables that are not in scope outside it.
    const inner = annotatedValue(node);
    return inner ? [inner] : [];
  }

  private factsOf(root: Expr): Facts {
    if (this.facts.has(root)) return this.facts.get(root);
    const isNext = this.needs(root).every((operand) => this.facts.has(operand) || operand.kind === "constant");
    for (const node of isNext ? [...this.needs(root), root] : topologicalOrder([root], (each) => this.needs(each))) {
      if (!this.facts.has(node)) this.facts.set(node, this.settled(node, this.deduce(node)));
    }
    return this.facts.get(root);
  }

  private deduce(node: Expr): Facts {
    const data = isSmall(node.type) && dataOf(node);
    if (data) return { dtype: data.dtype, shape: data.shape, elements: numbersOf(data) };
    const needs = this.needs(node);
    const operands = needs.map((operand) => this.facts.get(operand));
    if (!needs.length && !(node.kind === "op" && isSmall(node.type))) return undefined;
    if (this.values.has(node) || node.kind === "block") return operands[0];
    if (node.kind === "op") {
      const leader = isSmall(node.type) ? undefined : leaderOf(node);
      return leader === undefined ? this.ofCall(node, operands) : operands[leader];
    }
    return node.kind === "projection" ? (operands[0] as readonly Facts[] | undefined)?.[node.index] : operands;
  }

  private ofCall({ op, attrs, args, type }: OpCall, operands: readonly Facts[]): Facts {
    const graph = new StageGraph(false);
    let isArithmetic = true;
    const staged = (facts: Facts, given: Type, node?: Expr): Argument => {
      if (given.kind === "tuple") {
        const fields = facts as readonly Facts[] | undefined;
        return given.fields.map((field, index) => staged(fields?.[index], field) as Stage);
      }
      const { dtype, shape } = given as TensorType;
      isArithmetic &&= isSmall(given);
      const data = node && dataOf(node);
      if (data) return graph.constant(data);
      const sizes = isTensor(facts) ? facts.shape : shape.map((dim) => (dim === "?" ? I.symbol() : dim));
      const stage = graph.add(dtype, sizes, { kind: "input" });
      if (isTensor(facts)) stage.known = facts.elements;
      return stage;
    };
    const stages = args.map((arg, index) => staged(operands[index], arg.type, arg));
    try {
      if (!isSmall(type) || !op.lower || !(isArithmetic || op.traits?.measures))
        return op.type(typeContext(graph, stages), attrs);
      const result = lowerCall(graph, op, stages, attrs) as Stage;
      return {
        dtype: result.dtype,
        shape: result.shape,
        elements: isFollowed(result) ? peekAll(result, true) : undefined,
      };
    } catch (error) {
      // A call that must fault has no value of which anything could be wrong.
      if (error instanceof RelayError) return undefined;
      throw error;
    }
  }

  /** Puts a tensor's facts in terms of sizes that can be read. */
  private settled(tensor: Expr, facts: Facts): Facts {
    const { type } = tensor;
    if (type.kind !== "tensor") return facts;
    const found = isTensor(facts) ? facts : undefined;
    const shape = type.shape.map((dim, axis) =>
      dim === "?" ? this.sizeFor(found?.shape[axis], { tensor, axis }) : dim,
    );
    const usable = (value: Int | undefined) =>
      value !== undefined && (typeof value === "number" ? Number.isSafeInteger(value) : this.isTraced(value));
    const elements = found?.elements?.map((value) => (usable(value) ? this.spelt(value as Int) : undefined));
    return { dtype: type.dtype, shape, elements };
  }

  /** A sum that cannot be negative is spelt as the one symbol that stands for it in shapes. */
  private spelt(value: Int): Int {
    const sum = isPlain(value) ? value : normalSize(value);
    if (typeof sum === "number" || isPlain(sum) || !isShortSum(sum) || sum.low < 0) return sum;
    const table = this.sums.tableOf(sum);
    const symbol = table.get(sum.key) ?? symbolFor(sum);
    table.set(sum.key, symbol);
    return symbol;
  }

  private sizeFor(found: Int | undefined, source: SizeSource): Int {
    if (found === undefined || !this.isTraced(found)) return this.register(I.symbol(), source);
    const size = this.spelt(found);
    if (isPlain(size)) return size;
    // It is not known to be a size wherever the same formula turns up, so the symbol is this tensor's alone.
    return this.register(I.symbol(0, I.LARGEST_SIZE, { definition: size }), source);
  }
}
