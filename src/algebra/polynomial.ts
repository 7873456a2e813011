// The normal form behind the integer algebra: a sum of products of atoms, with numeric bounds.
// The hottest loops count, because a compiler runs mostly before the host has optimised it, when iterators are slow.

import type { Atom, Int, Monomial, Operation, Polynomial } from "./terms.js";

export type { Atom, Int, Monomial, Operation, Polynomial };

export const keyOf = (value: Int): string => (typeof value === "number" ? String(value) : value.key);
export const lowOf = (value: Int): number => (typeof value === "number" ? value : value.low);
export const highOf = (value: Int): number => (typeof value === "number" ? value : value.high);
export const constantOf = (value: Int): number => (typeof value === "number" ? value : value.constant);
export const monomialsOf = (value: Int): readonly Monomial[] => (typeof value === "number" ? [] : value.monomials);

let issued = 0;

/** Of fixed width, so that keys sort in order of creation and generated code does not depend on earlier compilations. */
export const freshKey = (): string => `#${(issued++).toString(36).padStart(7, "0")}`;

/** The lists are short and nearly in order, where inserting beats the host's sort severalfold. */
function inOrder<T extends { readonly key: string }>(items: readonly T[]): T[] {
  if (items.length > 16) return items.toSorted((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)));
  const sorted = items.slice();
  for (let next = 1; next < sorted.length; next++) {
    const item = sorted[next];
    let at = next;
    for (; at > 0 && sorted[at - 1].key > item.key; at--) sorted[at] = sorted[at - 1];
    sorted[at] = item;
  }
  return sorted;
}

export function monomial(coefficient: number, atoms: readonly Atom[]): Monomial {
  if (atoms.length < 2) return { key: atoms[0]?.key ?? "", coefficient, atoms };
  const sorted = inOrder(atoms);
  return { key: sorted.map((atom) => atom.key).join("*"), coefficient, atoms: sorted };
}

/** Most values are only steps on the way to another, so a key is spelt when it is first asked for. */
class Sum implements Polynomial {
  private spelt: string | undefined;

  constructor(
    readonly low: number,
    readonly high: number,
    readonly constant: number,
    readonly monomials: readonly Monomial[],
  ) {}

  get key(): string {
    if (this.spelt !== undefined) return this.spelt;
    const { monomials } = this;
    let text = `(${this.constant}`;
    for (let at = 0; at < monomials.length; at++) text += `+${monomials[at].coefficient}${monomials[at].key}`;
    this.spelt = `${text})`;
    return this.spelt;
  }
}

/** From monomials that are in order, distinct and not zero. */
function fromMonomials(constant: number, monomials: readonly Monomial[]): Int {
  if (!monomials.length) return constant + 0;
  let low = constant;
  let high = constant;
  for (let part = 0; part < monomials.length; part++) {
    const { coefficient, atoms } = monomials[part];
    let least = coefficient;
    let most = coefficient;
    for (let at = 0; at < atoms.length; at++) {
      const atom = atoms[at];
      const next = Math.min(least * atom.low, least * atom.high, most * atom.low, most * atom.high);
      most = Math.max(least * atom.low, least * atom.high, most * atom.low, most * atom.high);
      least = next;
    }
    low += least;
    high += most;
  }
  return new Sum(low, high, constant, monomials);
}

/** Collects like terms. A monomial without atoms adds to the constant. */
export function polynomial(offset: number, parts: readonly Monomial[]): Int {
  let constant = offset;
  const merged: Monomial[] = [];
  const sorted = parts.length > 1 ? inOrder(parts) : parts;
  for (let at = 0; at < sorted.length; at++) {
    const part = sorted[at];
    const like = merged.length > 0 && merged[merged.length - 1].key === part.key ? merged.pop() : undefined;
    const coefficient = part.coefficient + (like?.coefficient ?? 0);
    if (!part.atoms.length) constant += coefficient;
    else if (coefficient !== 0) merged.push(like ? { key: part.key, coefficient, atoms: part.atoms } : part);
  }
  return fromMonomials(constant, merged);
}

/** `value * factor + offset`, which needs no sorting. */
export function scaled(value: Polynomial, factor: number, offset = 0): Int {
  if (factor === 0) return offset;
  if (factor === 1 && offset === 0) return value;
  if (factor === 1) return fromMonomials(value.constant + offset, value.monomials);
  const parts: Monomial[] = [];
  for (let part = 0; part < value.monomials.length; part++) {
    const { key, coefficient, atoms } = value.monomials[part];
    parts.push({ key, coefficient: coefficient * factor, atoms });
  }
  return fromMonomials(value.constant * factor + offset, parts);
}

type Fields<Kinds> = Kinds extends unknown ? keyof Kinds : never;

/** Every atom has the fields of all kinds. Otherwise a host compiles the algebra anew for each layout that it meets. */
export function newAtom(given: Atom): Atom {
  const { kind, key, low, high, args, extent, term, name, typical, definition, sum } = given as Record<
    Fields<Atom>,
    unknown
  >;
  return { kind, key, low, high, args, extent, term, name, typical, definition, sum } as Atom;
}

export function fromAtom(atom: Atom): Int {
  const { key, low, high } = atom;
  return low === high ? low + 0 : new Sum(low, high, 0, [{ key, coefficient: 1, atoms: [atom] }]);
}

export function operation(kind: Operation, args: readonly Int[], low: number, high: number): Int {
  return fromAtom(newAtom({ kind, args, low, high, key: `${kind}[${args.map(keyOf)}]` }));
}

/** The atom that a value consists of, if it is nothing more. */
export function soleAtom(value: Int): Atom | undefined {
  if (typeof value === "number" || value.constant !== 0 || value.monomials.length !== 1) return undefined;
  const { coefficient, atoms } = value.monomials[0];
  return coefficient === 1 && atoms.length === 1 ? atoms[0] : undefined;
}

/** Visits each atom, and those inside operations. It does not enter the term of a `value`. */
export function forEachAtom(value: Int, visit: (atom: Atom) => void): void {
  someAtom(value, (atom) => {
    visit(atom);
    return false;
  });
}

export function someAtom(value: Int, test: (atom: Atom) => boolean): boolean {
  if (typeof value === "number") return false;
  for (let part = 0; part < value.monomials.length; part++) {
    const { atoms } = value.monomials[part];
    for (let at = 0; at < atoms.length; at++) {
      const atom = atoms[at];
      if (test(atom)) return true;
      if (atom.args) for (let arg = 0; arg < atom.args.length; arg++) if (someAtom(atom.args[arg], test)) return true;
    }
  }
  return false;
}
