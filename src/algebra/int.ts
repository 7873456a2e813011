// The integer algebra of sizes and indices. On numbers it is plain arithmetic, so one rule gives both the static type
// and the run-time shape program. Conditions are 0 or 1. Import it as `I`.

import {
  type Atom,
  constantOf,
  freshKey,
  fromAtom,
  highOf,
  type Int,
  lowOf,
  type Monomial,
  monomial,
  monomialsOf,
  newAtom,
  operation,
  type Polynomial,
  polynomial,
  scaled,
  soleAtom,
  someAtom,
} from "./polynomial.js";
import type { SizeFacts } from "./terms.js";

export type { Int } from "./polynomial.js";

export const LARGEST_SIZE = 2 ** 31 - 1;

/** An integer that is known only at run time. */
export function symbol(low = 0, high = LARGEST_SIZE, facts?: SizeFacts): Int {
  return fromAtom(newAtom({ kind: "symbol", key: freshKey(), low, high, ...facts }));
}

/** A loop variable, from 0 up to `extent`. */
export function variable(extent: Int): Int {
  return fromAtom(
    newAtom({ kind: "variable", key: freshKey(), extent, low: 0, high: Math.max(0, highOf(extent) - 1) }),
  );
}

/** Whether two values are known to be equal. */
export const same = (a: Int, b: Int): boolean =>
  a === b || (typeof a === "object" && typeof b === "object" && a.constant === b.constant && a.key === b.key);

export const isStatic = (values: readonly Int[]): values is readonly number[] =>
  values.every((value) => typeof value === "number");

export function sum(values: readonly Int[]): Int {
  let constant = 0;
  let first: Polynomial | undefined;
  let parts: Monomial[] | undefined;
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    if (typeof value === "number") constant += value;
    else if (!first) first = value;
    else {
      constant += value.constant;
      parts ??= first.monomials.slice();
      for (let part = 0; part < value.monomials.length; part++) parts.push(value.monomials[part]);
    }
  }
  if (!first) return constant;
  return parts ? polynomial(constant + first.constant, parts) : scaled(first, 1, constant);
}

function times(a: Int, b: Int): Int {
  if (typeof a === "number") return typeof b === "number" ? a * b + 0 : scaled(b, a);
  if (typeof b === "number") return scaled(a, b);
  const parts: Monomial[] = [];
  for (const x of a.monomials) {
    for (const y of b.monomials) parts.push(monomial(x.coefficient * y.coefficient, x.atoms.concat(y.atoms)));
    if (b.constant) parts.push({ key: x.key, coefficient: x.coefficient * b.constant, atoms: x.atoms });
  }
  if (a.constant)
    for (const y of b.monomials) parts.push({ key: y.key, coefficient: y.coefficient * a.constant, atoms: y.atoms });
  return polynomial(a.constant * b.constant, parts);
}

export const product = (values: readonly Int[]): Int => values.reduce(times, 1);
export const add = (...values: Int[]): Int => sum(values);
export const mul = (...values: Int[]): Int => product(values);
export const sub = (a: Int, b: Int): Int => add(a, times(b, -1));

/** An exclusive upper limit that is sharper than the atom's numeric bound. */
function limitOf(atom: Atom): Int | undefined {
  if (atom.kind === "variable" || atom.kind === "value") return atom.extent;
  return atom.kind === "mod" ? atom.args[1] : undefined;
}

/** Whether `nonNegative` can learn more about the atom than its numeric bounds say. */
const isSharpened = (atom: Atom): boolean => atom.kind === "div" || typeof limitOf(atom) === "object";

const sumOf = (atom: Atom): Int | undefined => (atom.kind === "symbol" ? atom.sum : undefined);

/** With each symbol that stands for a sum written out, so that `total - past` is `new` again. */
export const expanded = (value: Int): Int => substitute(value, sumOf);

/** Proves `value >= 0`, by numeric bounds or else by putting each index at its worst end. */
function nonNegative(value: Int, attempts = 3): boolean {
  if (lowOf(value) >= 0) return true;
  if (typeof value === "number" || attempts === 0) return false;
  if (!someAtom(value, isSharpened)) return lowOf(expanded(value)) >= 0;
  let changed = false;
  const worst = value.monomials.map((part) => {
    const [first] = part.atoms;
    if (first.kind === "div" && part.atoms.length === 1 && part.coefficient < 0 && typeof first.args[1] === "number") {
      changed = true;
      return times(first.args[0], part.coefficient / first.args[1]);
    }
    if (part.atoms.some((atom) => atom.low < 0) || !part.atoms.some((atom) => limitOf(atom) !== undefined)) {
      return polynomial(0, [part]);
    }
    changed = true;
    if (part.coefficient > 0) return 0;
    const largest = part.atoms.map((atom) => sub(limitOf(atom) ?? add(fromAtom(atom), 1), 1));
    return mul(part.coefficient, ...largest);
  });
  return changed && nonNegative(add(value.constant, ...worst), attempts - 1);
}

/** The one atom of a value such as `x + 1`, if nothing but its bounds is known of it. */
function looseAtom(value: Int): Atom | undefined {
  const parts = monomialsOf(value);
  const atom = parts.length === 1 && parts[0].atoms.length === 1 ? parts[0].atoms[0] : undefined;
  return atom && !isSharpened(atom) && sumOf(atom) === undefined ? atom : undefined;
}

function atMost(a: Int, b: Int): boolean {
  if (a === b || highOf(a) <= lowOf(b)) return true;
  if (lowOf(a) > highOf(b)) return false;
  // Most questions are about unrelated values, for which bounds are all there is.
  const x = typeof a === "number" ? null : looseAtom(a);
  const y = typeof b === "number" ? null : looseAtom(b);
  if (x !== undefined && y !== undefined && x?.key !== y?.key) return false;
  return nonNegative(sub(b, a));
}

/** Splits `value` into `quotient * divisor + rest`, term by term. */
function extract(value: Int, divisor: Monomial): [quotient: Int, rest: Int] {
  const quotient: Monomial[] = [];
  const rest: Monomial[] = [];
  for (const part of monomialsOf(value)) {
    const atoms = [...part.atoms];
    const divides = divisor.atoms.every((wanted) => {
      const at = atoms.findIndex((atom) => atom.key === wanted.key);
      return at >= 0 && atoms.splice(at, 1).length > 0;
    });
    if (!divides || part.coefficient % divisor.coefficient !== 0) rest.push(part);
    else quotient.push(monomial(part.coefficient / divisor.coefficient, atoms));
  }
  const whole = divisor.atoms.length ? 0 : Math.floor(constantOf(value) / divisor.coefficient);
  return [polynomial(whole, quotient), polynomial(constantOf(value) - whole * divisor.coefficient, rest)];
}

const gcd = (a: number, b: number): number => (b === 0 ? Math.abs(a) : gcd(b, a % b));

function commonFactor(a: Monomial, b: Monomial): Monomial {
  const shared = a.atoms.filter((atom) => b.atoms.some((other) => other.key === atom.key));
  return monomial(gcd(a.coefficient, b.coefficient), shared);
}

function opaqueDivision(a: Int, b: Int): [Int, Int] {
  const divisors = [Math.max(1, lowOf(b)), Math.max(1, highOf(b))];
  const corners = divisors.flatMap((divisor) => [Math.floor(lowOf(a) / divisor), Math.floor(highOf(a) / divisor)]);
  const quotient = operation("div", [a, b], Math.min(...corners), Math.max(...corners));
  if (typeof quotient === "number") return [quotient, sub(a, times(quotient, b))];
  return [quotient, operation("mod", [a, b], 0, divisors[1] - 1)];
}

const isVariable = ({ kind }: Atom): boolean => kind === "variable";

/** Rounds down. A divisor that is not a number must not be negative; a divisor of 0 counts as 1. */
export function divMod(a: Int, b: Int): [quotient: Int, remainder: Int] {
  if (a === 0 || b === 0 || b === 1) return [a, 0];
  if (typeof b === "number") {
    if (typeof a === "number") return [Math.floor(a / b) + 0, a - b * Math.floor(a / b)];
    if (b < 0) {
      const [quotient, remainder] = divMod(times(a, -1), -b);
      return [quotient, times(remainder, -1)];
    }
  } else if (b.constant !== 0 || b.monomials.length > 1) {
    return atMost(0, a) && atMost(add(a, 1), b) ? [0, a] : opaqueDivision(a, b);
  }
  // The usual case: a loop variable that a reshape splits. It has no factor in common with anything else.
  if (soleAtom(a)?.kind === "variable" && !someAtom(b, isVariable))
    return atMost(add(a, 1), b) ? [0, a] : opaqueDivision(a, b);
  const divisor = typeof b === "number" ? monomial(b, []) : b.monomials[0];
  const [whole, rest] = extract(a, divisor);
  if (rest === 0 || (atMost(0, rest) && atMost(add(rest, 1), b))) return [whole, rest];
  // (32 i + j) / 384 is i / 12 when j < 32, which keeps a reshape's inner index out of the division.
  for (const part of monomialsOf(rest)) {
    const common = commonFactor(part, divisor);
    const factor = polynomial(0, [common]);
    const [smaller, leftover] = extract(b, common);
    if (factor === 1 || leftover !== 0) continue;
    const [outer, inner] = extract(rest, common);
    if (!atMost(0, inner) || !atMost(add(inner, 1), factor)) continue;
    const [quotient, remainder] = divMod(outer, smaller);
    return [add(whole, quotient), add(times(remainder, factor), inner)];
  }
  const [quotient, remainder] = opaqueDivision(rest, b);
  return [add(whole, quotient), remainder];
}

export const div = (a: Int, b: Int): Int => divMod(a, b)[0];
export const mod = (a: Int, b: Int): Int => divMod(a, b)[1];
export const ceilDiv = (a: Int, b: Int): Int => div(add(a, b, -1), b);

export function min(a: Int, b: Int): Int {
  if (atMost(a, b)) return a;
  return atMost(b, a) ? b : operation("min", [a, b], Math.min(lowOf(a), lowOf(b)), Math.min(highOf(a), highOf(b)));
}

export function max(a: Int, b: Int): Int {
  if (atMost(b, a)) return a;
  return atMost(a, b) ? b : operation("max", [a, b], Math.max(lowOf(a), lowOf(b)), Math.max(highOf(a), highOf(b)));
}

/** `low` wins where the range is empty. */
export const clamp = (value: Int, low: Int, high: Int): Int => max(min(value, high), low);
export const abs = (value: Int): Int => max(value, times(value, -1));

export function less(a: Int, b: Int): Int {
  if (atMost(b, a)) return 0;
  return atMost(add(a, 1), b) ? 1 : operation("less", [a, b], 0, 1);
}

export function equal(a: Int, b: Int): Int {
  if (typeof a === "number" && typeof b === "number") return Number(a === b);
  if (same(a, b)) return 1;
  if (atMost(add(a, 1), b) || atMost(add(b, 1), a)) return 0;
  return atMost(a, b) && atMost(b, a) ? 1 : operation("equal", [a, b], 0, 1);
}

export const not = (condition: Int): Int => sub(1, condition);
export const and = (...conditions: Int[]): Int => conditions.reduce(min, 1);
export const or = (...conditions: Int[]): Int => conditions.reduce(max, 0);
export const lessEqual = (a: Int, b: Int): Int => less(a, add(b, 1));
export const notEqual = (a: Int, b: Int): Int => not(equal(a, b));
export const within = (index: Int, extent: Int): Int => and(lessEqual(0, index), less(index, extent));

export function select(condition: Int, a: Int, b: Int): Int {
  if (typeof condition === "number") return condition ? a : b;
  if (same(a, b)) return a;
  return operation("select", [condition, a, b], Math.min(lowOf(a), lowOf(b)), Math.max(highOf(a), highOf(b)));
}

type Replace = (atom: Atom) => Int | undefined;

const OPERATIONS = { div, mod, min, max, less, equal, select };

/** Undefined if the atom stays as it is. */
function substituteAtom(atom: Atom, replace: Replace): Int | undefined {
  const replacement = replace(atom);
  if (replacement !== undefined || !atom.args) return replacement;
  const args = atom.args.map((arg) => substitute(arg, replace));
  return args.every((arg, at) => arg === atom.args[at]) ? undefined : OPERATIONS[atom.kind](args[0], args[1], args[2]);
}

/** Puts other values in place of some atoms, and simplifies what follows. */
export function substitute(value: Int, replace: Replace): Int {
  if (typeof value === "number") return value;
  const kept: Monomial[] = [];
  const changed: Int[] = [];
  for (const part of value.monomials) {
    const factors = part.atoms.map((atom) => substituteAtom(atom, replace));
    if (factors.every((factor) => factor === undefined)) kept.push(part);
    else changed.push(factors.reduce<Int>((a, b, at) => times(a, b ?? fromAtom(part.atoms[at])), part.coefficient));
  }
  return changed.length ? add(polynomial(value.constant, kept), sum(changed)) : value;
}

/** Row-major. */
export function stridesOf(shape: readonly Int[]): Int[] {
  const strides: Int[] = shape.map(() => 1);
  for (let axis = shape.length - 1; axis > 0; axis--) strides[axis - 1] = times(strides[axis], shape[axis]);
  return strides;
}

const isRemainder = ({ kind }: Atom): boolean => kind === "mod";

/** Puts `b * (a / b) + a % b` back together, which is what undoes a chain of reshapes. */
function recombine(value: Int): Int {
  if (!someAtom(value, isRemainder)) return value;
  for (const { coefficient, atoms } of monomialsOf(value)) {
    const remainder = atoms.find(isRemainder);
    if (remainder?.kind !== "mod") continue;
    const quotientKey = `div${remainder.key.slice("mod".length)}`;
    const quotient = monomialsOf(value)
      .find((part) => part.atoms.some(({ key }) => key === quotientKey))
      ?.atoms.find(({ key }) => key === quotientKey);
    if (!quotient) continue;
    const [a, b] = remainder.args;
    const others = atoms.filter((atom) => atom !== remainder);
    const scale = polynomial(0, [monomial(coefficient, others)]);
    const multiple = mul(scale, b, fromAtom(quotient));
    const rest = sub(value, add(times(scale, fromAtom(remainder)), multiple));
    if (monomialsOf(rest).length <= monomialsOf(value).length - 2) return recombine(add(rest, times(scale, a)));
  }
  return value;
}

export function offsetOf(index: readonly Int[], strides: readonly Int[]): Int {
  return recombine(sum(index.map((value, axis) => times(value, strides[axis]))));
}

/** The row-major position of an index. */
export const ravel = (index: readonly Int[], shape: readonly Int[]): Int => offsetOf(index, stridesOf(shape));

/** The index of a row-major position, which must lie inside the shape. */
export function unravel(position: Int, shape: readonly Int[]): Int[] {
  const index: Int[] = shape.map(() => 0);
  const first = shape.findIndex((size) => size !== 1);
  let rest = position;
  for (let axis = shape.length - 1; axis > first && first >= 0; axis--) [rest, index[axis]] = divMod(rest, shape[axis]);
  if (first >= 0) index[first] = rest;
  return index;
}
