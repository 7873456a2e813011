// Collects a segment's stages, and the run-time sizes and checks between them, in the order in which they arise.

import type { Operand, Term } from "../../algebra/formula.js";
import * as F from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import type { Message } from "../../algebra/lowering.js";
import { keyOf } from "../../algebra/polynomial.js";
import { isPlain, normalSize, symbolFor } from "../../algebra/sizes.js";
import { RelayError, type Span } from "../../base/diagnostics.js";
import { type DType, isUnsigned, type Tensor } from "../../base/dtype.js";
import { messageText } from "../../ir/type-rule.js";
import { peekAll } from "./peek.js";
import { asStage, type Definition, type Demand, type Element, type Origin, Stage, variablesFor } from "./stage.js";

export type SizeEvent =
  | { readonly kind: "define"; readonly symbol: Int; readonly value: Int; readonly span?: Span }
  | { readonly kind: "read"; readonly symbols: readonly Int[]; readonly source: Stage; readonly span?: Span }
  | { readonly kind: "check"; readonly test: Int; readonly message: Message; readonly span?: Span };

/** A check that is certain to fail. On the VM it is a fault only if the segment is reached. */
export class CertainFault extends RelayError {}

/** An integer as an int32, with what does not fit at the nearest end. */
export function saturateToInt32(value: Term): Term {
  const wide = value.dtype.endsWith("int64") || value.dtype === "uint32";
  const low = isUnsigned(value.dtype) ? 0 : -I.LARGEST_SIZE;
  return F.cast(wide ? F.clamp(value, low, I.LARGEST_SIZE) : value, "int32");
}

export interface KernelOptions {
  /** Whether results may depend on the processor. */
  readonly relaxedSimd?: boolean;
  /** Whether weights may be stored a little larger than they are given, as suits a program that is never shipped. */
  readonly mayWiden?: boolean;
}

const DEEPEST_VIEW = 16;

export class StageGraph {
  readonly events: (Stage | SizeEvent)[] = [];
  /** Given to the stages that are added next. */
  origin: Origin = { operator: "", span: undefined, group: this };
  private readonly constants = new Map<Tensor, Stage>();
  private readonly names = new Map<string, Int>();
  private readonly probes = new Map<string, readonly Int[]>();
  private readonly derived = new Map<Stage, Map<string, Stage>>();
  private readonly checked = new Set<string>();
  private readonly values = new Map<Operand, readonly Int[]>();

  /** With `mayReorder`, a product may use an algorithm that rounds differently from the plain sum. */
  constructor(
    readonly mayReorder: boolean,
    readonly options: KernelOptions = {},
  ) {}

  add(dtype: DType, shape: readonly Int[], definition: Definition, demand?: Demand): Stage {
    const stage = new Stage(dtype, shape, definition, this.origin, demand);
    this.events.push(stage);
    return stage;
  }

  compute(shape: readonly Int[], element: Element, demand?: Demand): Stage {
    const sample = element(variablesFor(shape));
    return this.add(sample.dtype, shape, { kind: "formula", element, sample }, demand);
  }

  /** The same tensor in memory as `demand` says. It costs nothing where the operand already lies that way. */
  demanded(operand: Operand, demand: Demand): Stage {
    return this.add(operand.dtype, operand.shape, { kind: "formula", element: operand.at }, demand);
  }

  /** Makes a stage from an operand only once, however many views of the same elements ask for it under this name. */
  once(name: string, operand: Operand, make: () => Stage): Stage {
    const shapeKey = operand.shape.map(keyOf).join();
    const variables = this.probes.get(shapeKey) ?? variablesFor(operand.shape);
    this.probes.set(shapeKey, variables);
    let [source, index]: [Stage, readonly Int[]] = [asStage(operand), variables];
    for (let depth = 0; depth < DEEPEST_VIEW && source.definition.kind === "formula"; depth++) {
      const term = source.definition.element(index);
      if (term.kind !== "load") break;
      [source, index] = [asStage(term.source), term.index];
    }
    const key = `${name} ${shapeKey} ${index.map(keyOf)}`;
    const made = this.derived.get(source) ?? new Map<string, Stage>();
    this.derived.set(source, made.set(key, made.get(key) ?? make()));
    return made.get(key) as Stage;
  }

  constant(tensor: Tensor): Stage {
    const stage = this.constants.get(tensor) ?? this.add(tensor.dtype, tensor.shape, { kind: "constant", tensor });
    this.constants.set(tensor, stage);
    return stage;
  }

  require(test: Int, message: Message): void {
    if (typeof test === "number" ? test !== 0 : this.checked.has(test.key)) return;
    const { operator, span } = this.origin;
    const full = [operator && `${operator}: `, ...message];
    if (typeof test === "number") throw new CertainFault([{ message: messageText(full), span }]);
    this.checked.add(test.key);
    this.events.push({ kind: "check", test, message: full, span });
  }

  /** The shape with each compound size replaced by a symbol, so that sizes stay short along a chain of operators. */
  named(shape: readonly Int[]): readonly Int[] {
    if (shape.every(isPlain)) return shape;
    return shape.map((given) => {
      const size = isPlain(given) ? given : normalSize(given);
      const known = isPlain(size) ? size : this.names.get(keyOf(size));
      if (known !== undefined) return known;
      this.require(I.lessEqual(0, size), ["the result's shape would be ", shape, ", which has a negative size"]);
      this.require(I.lessEqual(size, I.LARGEST_SIZE), ["the result's shape would be ", shape, ", which is too large"]);
      const symbol = symbolFor(size);
      this.names.set(keyOf(size), symbol);
      if (typeof symbol !== "number") this.events.push({ kind: "define", symbol, value: size, span: this.origin.span });
      return symbol;
    });
  }

  /** The value as shapes spell it, if one has it. */
  private asInShapes(value: Int): Int {
    const size = isPlain(value) ? value : normalSize(value);
    return this.names.get(keyOf(size)) ?? size;
  }

  integers(operand: Operand): readonly Int[] {
    const values = this.values.get(operand) ?? this.readIntegers(asStage(operand));
    this.values.set(operand, values);
    return values;
  }

  private readIntegers(stage: Stage): readonly Int[] {
    const { shape, at } = stage;
    if (!I.isStatic(shape)) this.require(0, ["a tensor of sizes must have a static shape, not ", shape]);
    const peeked = stage.known ?? peekAll(stage);
    const symbols = peeked.map((value) => {
      if (value === undefined) return I.symbol(-I.LARGEST_SIZE);
      return typeof value === "number" ? I.clamp(value, -I.LARGEST_SIZE, I.LARGEST_SIZE) : this.asInShapes(value);
    });
    if (peeked.includes(undefined)) {
      const source = this.compute(shape, (index) => saturateToInt32(at(index)), "dense");
      const unknown = symbols.map((symbol, position) => (peeked[position] === undefined ? symbol : 0));
      this.events.push({ kind: "read", symbols: unknown, source, span: this.origin.span });
    }
    return symbols;
  }
}
