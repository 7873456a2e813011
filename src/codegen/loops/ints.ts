// Writes index arithmetic, each part once and in the outermost loop that can compute it.

import type { Term } from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import {
  type Atom,
  constantOf,
  fromAtom,
  lowOf,
  type Monomial,
  newAtom,
  polynomial,
  someAtom,
} from "../../algebra/polynomial.js";
import { saturateToInt32 } from "../stages/graph.js";
import { constant, I32, OP, SIMD, simd } from "../wasm/encoding.js";
import type { Code } from "../wasm/writer.js";
import type { Ints, StepWriter } from "./step-writer.js";

const smaller = (a: Code, b: Code): Code => [...a, ...b, ...a, ...b, OP.less, OP.select];
const larger = (a: Code, b: Code): Code => [...a, ...b, ...b, ...a, OP.less, OP.select];

export class IntWriter implements Ints {
  private readonly written = new Map<string, Code>();
  /** Which lane of its term a `value` atom stands for, where that is not the first. */
  private readonly lanes = new Map<string, number>();
  private readonly indices = new Map<Term, Term>();
  /** Symbols that stand for addresses, which the shape program cannot see. */
  private readonly local = new Set<string>();

  constructor(private readonly step: StepWriter) {}

  remember(atom: Atom, value: Code): void {
    this.written.set(atom.key, value);
    this.local.add(atom.key);
  }

  /** The value in each of the four lanes. */
  perLane(value: Int): Int[] {
    const { lane: key } = this.step.dependenceOf(value);
    return [0, 1, 2, 3].map((lane) =>
      I.substitute(value, (atom) => {
        if (atom.key === key) return lane;
        const dependence = this.step.dependenceOfAtom(atom);
        if (atom.kind !== "value" || !dependence.lane) return undefined;
        const single = newAtom({ ...atom, key: `${atom.key}@${lane}` });
        this.lanes.set(single.key, lane);
        return this.step.bind(fromAtom(single), { scope: dependence.scope });
      }),
    );
  }

  /** Code that is cheap to repeat. The value must be the same in every lane. */
  write(value: Int): Code {
    if (typeof value === "number") return constant(value);
    const known = this.written.get(value.key);
    if (known) return known;
    const { scope } = this.step.dependenceOf(value);
    const isInner = (part: Monomial) => part.atoms.some((atom) => this.step.dependenceOfAtom(atom).scope === scope);
    const outer = polynomial(
      value.constant,
      value.monomials.filter((part) => !isInner(part)),
    );
    const parts = value.monomials.filter(isInner).map((part) => this.product(part));
    if (outer !== 0) parts.push(this.write(outer));
    const sum = parts.flatMap((part, index) => (index ? [...part, OP.add] : part));
    const code = sum.length <= 3 ? sum : this.step.code.keep(scope, I32, sum);
    this.written.set(value.key, code);
    return code;
  }

  /** An address, with as much of it as possible in the instruction's own offset. */
  address(value: Int): [base: Code, offset: number] {
    const offset = constantOf(value);
    const base = I.sub(value, offset);
    return offset > 0 && lowOf(base) >= 0 ? [this.write(base), offset] : [this.write(value), 0];
  }

  private product({ coefficient, atoms }: Monomial): Code {
    const depth = (atom: Atom) => this.step.dependenceOfAtom(atom).scope.depth;
    const [last, ...rest] = atoms.toSorted((a, b) => depth(b) - depth(a));
    const factor = I.mul(coefficient, ...rest.map(fromAtom));
    return factor === 1 ? this.atom(last) : [...this.atom(last), ...this.write(factor), OP.mul];
  }

  private atom(atom: Atom): Code {
    const known = this.written.get(atom.key);
    if (known) return known;
    const { step } = this;
    if (atom.kind === "variable") throw new Error("an index is used outside its loop");
    const isOwn = (part: Atom) => part.kind === "value" || part.kind === "variable" || this.local.has(part.key);
    // The shape program works in doubles, so sizes near the limits of 32 bits do not wrap around there.
    const code =
      atom.kind === "symbol" || !someAtom(fromAtom(atom), isOwn)
        ? step.argument({ size: fromAtom(atom) })
        : step.code.keep(step.dependenceOfAtom(atom).scope, I32, this.operation(atom));
    this.written.set(atom.key, code);
    return code;
  }

  private operation(atom: Exclude<Atom, { kind: "symbol" | "variable" }>): Code {
    if (atom.kind === "value") {
      const term = this.indices.get(atom.term) ?? saturateToInt32(atom.term);
      this.indices.set(atom.term, term);
      const [vector] = this.step.terms.write(term);
      const { scope } = this.step.dependenceOfAtom(atom);
      const value = this.step.code.keep(scope, I32, vector, simd(SIMD.extractLane), [this.lanes.get(atom.key) ?? 0]);
      return larger(this.step.code.keep(scope, I32, smaller(value, this.write(I.sub(atom.extent, 1)))), constant(0));
    }
    const saturated = (arg: Int) => (typeof arg === "number" ? I.clamp(arg, -I.LARGEST_SIZE, I.LARGEST_SIZE) : arg);
    const [a, b, c] = atom.args.map((arg) => this.write(saturated(arg)));
    switch (atom.kind) {
      case "min":
        return smaller(a, b);
      case "max":
        return larger(a, b);
      case "less":
        return [...a, ...b, OP.less];
      case "equal":
        return [...a, ...b, OP.equal];
      case "select":
        return [...b, ...c, ...a, OP.select];
      case "div":
      case "mod":
        return this.division(atom.kind, a, atom.args[0], saturated(atom.args[1]));
    }
  }

  private division(kind: "div" | "mod", a: Code, dividend: Int, divisor: Int): Code {
    if (typeof divisor === "number" && (divisor & (divisor - 1)) === 0) {
      return kind === "div"
        ? [...a, ...constant(31 - Math.clz32(divisor)), OP.shiftRight]
        : [...a, ...constant(divisor - 1), OP.and];
    }
    const b = typeof divisor === "number" ? constant(divisor) : larger(this.write(divisor), constant(1));
    if (lowOf(dividend) >= 0) return [...a, ...b, kind === "div" ? OP.divUnsigned : OP.remUnsigned];
    // Turning the bits of a negative dividend over, and then those of the result, rounds down with one division.
    const sign = [...a, ...constant(31), OP.shiftRight];
    const turned = [...a, ...sign, OP.xor, ...b, kind === "div" ? OP.divUnsigned : OP.remUnsigned, ...sign, OP.xor];
    return kind === "div" ? turned : [...turned, ...b, ...sign, OP.and, OP.add];
  }
}
