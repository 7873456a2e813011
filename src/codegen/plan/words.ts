// The words of static memory through which the shape program and the steps share run-time sizes.

import { type Int, LARGEST_SIZE } from "../../algebra/int.js";
import { type Atom, highOf, keyOf, lowOf, soleAtom } from "../../algebra/polynomial.js";
import type { Size } from "../../formats/artifact/program.js";

export class Words {
  private readonly ofSymbols = new Map<string, number>();
  private readonly ofValues = new Map<string, number>();
  private readonly sizes = new Map<string, Size>();

  /** `end` is the first free address. */
  constructor(public end: number) {}

  take(): number {
    this.end += 4;
    return this.end - 4;
  }

  define(symbol: Atom): number {
    const word = this.ofSymbols.get(symbol.key) ?? this.take();
    this.ofSymbols.set(symbol.key, word);
    return word;
  }

  /** The word that holds a value, which saturates. If it is new, `define` is told what to store there. */
  wordFor(value: Int, define: (word: number, size: Size) => void): number {
    const atom = soleAtom(value);
    if (atom?.kind === "symbol") return this.wordOf(atom);
    const known = this.ofValues.get(keyOf(value));
    if (known !== undefined) return known;
    const word = this.take();
    // A number is the same in every segment, and they need not all run.
    if (typeof value !== "number") this.ofValues.set(value.key, word);
    const below: Size = highOf(value) > LARGEST_SIZE ? ["min", this.size(value), LARGEST_SIZE] : this.size(value);
    define(word, lowOf(value) < -LARGEST_SIZE ? ["max", below, -LARGEST_SIZE] : below);
    return word;
  }

  private wordOf(symbol: Atom): number {
    const word = this.ofSymbols.get(symbol.key);
    if (word === undefined) throw new Error("a lowering uses a size that nothing defines");
    return word;
  }

  /** The value as the shape program computes it. */
  size(value: Int): Size {
    if (typeof value === "number") return value;
    const known = this.sizes.get(value.key);
    if (known) return known;
    let total: Size = value.constant;
    for (const { coefficient, atoms } of value.monomials) {
      const factors = [...(coefficient === 1 ? [] : [coefficient]), ...atoms.map((atom) => this.sizeOfAtom(atom))];
      const part = factors.reduce((a, b): Size => ["mul", a, b]);
      total = total === 0 ? part : ["add", total, part];
    }
    this.sizes.set(value.key, total);
    return total;
  }

  private sizeOfAtom(atom: Atom): Size {
    if (!atom.args) return ["load", "int32", this.wordOf(atom)];
    const [a, b, c] = atom.args.map((arg) => this.size(arg));
    return atom.kind === "select" ? ["select", a, b, c] : [atom.kind, a, b];
  }
}
