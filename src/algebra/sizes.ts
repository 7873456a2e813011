// Run-time sizes as they stand in shapes. A compound size gets a symbol of its own, so that sizes stay short along a
// chain of operators, and the symbol remembers what it stands for.

import * as I from "./int.js";
import { type Atom, constantOf, highOf, type Int, lowOf, monomialsOf, soleAtom, someAtom } from "./polynomial.js";

/** What a run-time size is taken to be when weighing one choice against another, unless the program says. */
const NOMINAL_SIZE = 64;
const LONGEST_SUM = 4;

/** A rough value, with run-time sizes at their typical size and each loop variable where `position` puts it. */
export function estimate(value: Int, position: (variable: Atom) => number = () => 0): number {
  let total = constantOf(value);
  const parts = monomialsOf(value);
  for (let part = 0; part < parts.length; part++) {
    const { coefficient, atoms } = parts[part];
    let product = coefficient;
    for (let at = 0; at < atoms.length; at++) product *= estimateAtom(atoms[at], position);
    total += product;
  }
  return total;
}

function estimateAtom(atom: Atom, position: (variable: Atom) => number): number {
  if (atom.kind === "symbol") return Math.min(atom.typical ?? NOMINAL_SIZE, atom.high);
  if (atom.kind === "variable") return position(atom);
  if (atom.kind === "value") return 0;
  const [a, b, c] = atom.args.map((arg) => estimate(arg, position));
  if (atom.kind === "select") return a ? b : c;
  if (atom.kind === "less" || atom.kind === "equal") return Number(atom.kind === "less" ? a < b : a === b);
  if (atom.kind === "min" || atom.kind === "max") return Math[atom.kind](a, b);
  const quotient = Math.floor(a / Math.max(1, b));
  return atom.kind === "div" ? quotient : a - quotient * b;
}

const isSymbol = (atom: Atom): boolean => atom.kind === "symbol";

/** Whether a size may stand in a shape as it is: a number, or a product of symbols. */
export function isPlain(size: Int): boolean {
  if (typeof size === "number") return size >= 0;
  return size.low >= 0 && size.constant === 0 && size.monomials.length === 1 && size.monomials[0].atoms.every(isSymbol);
}

/** Whether it is a sum of a few multiples of symbols. */
export function isShortSum(value: Int): boolean {
  const parts = monomialsOf(value);
  return parts.length <= LONGEST_SUM && parts.every(({ atoms }) => atoms.length === 1 && isSymbol(atoms[0]));
}

/** Keeps one thing for each run-time value, for as long as the value's symbols live. */
export class ByValue<T> {
  private readonly tables = new WeakMap<Atom, Map<string, T>>();

  /** The table in which the value's key belongs. The value is no number. */
  tableOf(value: Int): Map<string, T> {
    let [atom] = monomialsOf(value)[0].atoms;
    while (atom.args) [atom] = atom.args.flatMap(monomialsOf)[0].atoms;
    const table = this.tables.get(atom) ?? new Map<string, T>();
    this.tables.set(atom, table);
    return table;
  }
}

/** A new symbol for a size, which the caller knows to be neither negative nor too large. */
export function symbolFor(definition: Int): Int {
  const isNested = someAtom(definition, (atom) => atom.kind === "symbol" && atom.sum !== undefined);
  const sum = isShortSum(definition) && !isNested ? definition : undefined;
  const isTuned = someAtom(definition, (atom) => atom.kind === "symbol" && atom.typical !== undefined);
  const facts = { definition, sum, typical: isTuned ? Math.max(0, estimate(definition)) : undefined };
  return I.symbol(Math.max(0, lowOf(definition)), Math.min(highOf(definition), I.LARGEST_SIZE), facts);
}

/** The form under which equal sizes meet. Only sums are written out, since their products would grow. */
export function normalSize(size: Int): Int {
  const expanded = I.expanded(size);
  return isShortSum(expanded) ? expanded : size;
}

/** What the program calls a size. */
export function nameOf(size: Int): string | undefined {
  const atom = soleAtom(size);
  return atom?.kind === "symbol" ? atom.name : undefined;
}

function definitionOf(size: Int): Int | undefined {
  const atom = soleAtom(size);
  return atom?.kind === "symbol" ? atom.definition : undefined;
}

/** The two sizes whose broadcast this size is, if it is one. */
export function broadcastParts(size: Int): readonly [Int, Int] | undefined {
  const atom = soleAtom(definitionOf(size) ?? 0);
  if (atom?.kind !== "select") return undefined;
  const [test, other, own] = atom.args;
  return I.same(test, I.equal(own, 1)) ? [own, other] : undefined;
}

/** Whether `size` came of broadcasting `other`, so that doing it again is valid and changes nothing. */
export function absorbs(size: Int, other: Int, depth = 3): boolean {
  const parts = depth ? broadcastParts(size) : undefined;
  return parts?.some((part) => I.same(part, other) || absorbs(part, other, depth - 1)) ?? false;
}

/** The result of broadcasting two sizes that fit each other. */
export function broadcastSize(a: Int, b: Int): Int {
  if (typeof b === "number") return b === 1 ? a : b;
  // A table that is cut to a length, as positions are, has one row when that length is 1.
  const follows = (size: Int, leader: Int) =>
    I.substitute(definitionOf(size) ?? size, (atom) => (atom === soleAtom(leader) ? 1 : undefined)) === 1;
  if (follows(b, a)) return a;
  return follows(a, b) ? b : I.select(I.equal(a, 1), b, a);
}
