// Spells out all that a step's code depends on, with its buffers and sizes numbered as they turn up. Steps with the
// same sketch can run the same function, so a repeated layer is written once.

import type { Operand, Term } from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { type Atom, soleAtom } from "../../algebra/polynomial.js";
import type { Buffer, Layout } from "../plan/layout.js";
import type { BlockKernel, KernelCalls } from "../stages/block-kernel.js";
import { asStage, variablesFor } from "../stages/stage.js";
import { open } from "../stages/terms.js";
import { destination, type Fill } from "./fill.js";

export class Sketch {
  readonly buffers: Buffer[] = [];
  readonly symbols: Atom[] = [];
  private readonly words: (string | number | bigint | undefined)[] = [];
  private readonly numbers = new Map<string | object, number>();

  constructor(private readonly layout: Layout) {}

  get text(): string {
    return this.words.join(" ");
  }

  /** Refers to a thing by its number, and says whether it is new and so has yet to be described. */
  private mention(thing: string | object): boolean {
    const known = this.numbers.get(thing);
    this.words.push(known === undefined ? "new" : `@${known}`);
    if (known === undefined) this.numbers.set(thing, this.numbers.size);
    return known === undefined;
  }

  ints(values: readonly Int[]): this {
    this.words.push(values.length);
    for (const value of values) this.int(value);
    return this;
  }

  private int(value: Int): void {
    if (typeof value === "number") this.words.push(value);
    else {
      this.words.push("(", value.constant);
      for (const { coefficient, atoms } of value.monomials) {
        this.words.push("+", coefficient);
        for (const atom of atoms) this.atom(atom);
      }
      this.words.push(")");
    }
  }

  private atom(atom: Atom): void {
    if (!this.mention(atom.key)) return;
    this.words.push(atom.kind);
    if (atom.kind === "symbol") {
      this.symbols.push(atom);
      this.words.push(atom.low, atom.high, atom.typical);
      this.int(atom.sum ?? 0);
    } else if (atom.args) this.ints(atom.args);
    else this.int(atom.extent);
    if (atom.kind === "value") this.term(atom.term);
  }

  private operand(operand: Operand): void {
    if (!this.mention(operand)) return;
    const stage = asStage(operand);
    this.words.push(stage.dtype, stage.definition.kind === "constant" ? "constant" : "computed");
    this.ints(stage.shape);
    if (!this.layout.has(stage)) return;
    const { buffer, offset, strides } = this.layout.placeOf(stage);
    if (this.mention(buffer)) {
      this.buffers.push(buffer);
      this.words.push(buffer.word === undefined ? "fixed" : "moving");
    }
    this.ints([offset, ...strides]);
  }

  private term(term: Term): void {
    if (!this.mention(term)) return;
    this.words.push(term.kind, term.dtype);
    if (term.kind === "literal") this.words.push(Object.is(term.value, -0) ? "-0" : term.value);
    else if (term.kind === "index") this.int(term.value);
    else if (term.kind === "load") {
      this.operand(term.source);
      this.ints(term.index);
    } else if (term.kind === "reduce") {
      const { variables, body } = open(term);
      this.words.push(term.reducer);
      this.ints(term.extents).ints(variables).term(body);
    } else {
      this.words.push(term.kind === "lane" ? term.name : "", term.args.length);
      for (const arg of term.args) this.term(arg);
    }
  }

  /** `element` is the fill's at `variables`. */
  fill(fill: Fill, variables: readonly Int[], element: Term): this {
    this.words.push("fill");
    this.ints(fill.extents).ints(fill.order).ints(variables);
    this.term(destination(fill, variables));
    this.term(element);
    return this;
  }

  /** A kernel is known by the calls that it makes for a task. */
  kernel(producer: Operand, kernel: BlockKernel): this {
    const placeholder = (): Int => {
      const symbol = I.symbol();
      this.mention((soleAtom(symbol) as Atom).key);
      return symbol;
    };
    this.words.push("kernel", kernel.scratchBytes, Number(kernel.finishes));
    this.operand(producer);
    for (const operand of kernel.operands) this.operand(operand);
    const task = variablesFor(kernel.grid);
    this.ints(kernel.grid).ints(task).ints([kernel.operations]);
    const calls: KernelCalls = {
      scratch: placeholder(),
      firstInRange: placeholder(),
      leftInRange: placeholder(),
      address: (operand, index = []) => {
        this.operand(operand);
        this.ints(index);
        return placeholder();
      },
      strides: (operand) => this.layout.placeOf(asStage(operand)).strides,
      call: (name, ...args) => {
        this.words.push(name);
        this.ints(args);
      },
      table: (address, count, entry) => {
        const position = I.variable(count);
        this.words.push("table");
        this.ints([address, count, position]).ints([entry(position)]);
      },
    };
    const { start, end, address, strides } = kernel.write(calls, task);
    return this.ints([...start, ...end, address, ...strides]);
  }
}
