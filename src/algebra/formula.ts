// Formulas: what one element of a tensor is, in terms of elements of others. The code generator fuses them into SIMD
// loops. A number given in place of a term takes the type of the term beside it. Import it as `F`.

import { type DType, isFloat, rangeOf } from "../base/dtype.js";
import * as I from "./int.js";
import { freshKey, fromAtom, highOf, type Int, newAtom } from "./polynomial.js";
import type { Operand, Reducer, Shaped, Term } from "./terms.js";

export type { Operand, Reducer, Shaped, Term };

export type TermLike = Term | number | bigint;

export const literal = (dtype: DType, value: number | bigint): Term => ({ kind: "literal", dtype, value });

/** An index, a size or a condition as an element. */
export function fromInt(value: Int, dtype: DType = "int32"): Term {
  return typeof value === "number" ? literal(dtype, value) : { kind: "index", dtype, value };
}

/** An element as an index into an axis of this extent. It is clamped, so no value can reach outside a tensor. */
export function asIndex(term: Term, extent: Int): Int {
  if (term.kind === "index") return I.clamp(term.value, 0, I.sub(extent, 1));
  if (term.kind === "literal" && !isFloat(term.dtype)) return I.clamp(Number(term.value), 0, I.sub(extent, 1));
  const high = Math.max(0, highOf(extent) - 1);
  return fromAtom(newAtom({ kind: "value", key: freshKey(), term, extent, low: 0, high }));
}

function alike(name: string, values: readonly TermLike[]): Term[] {
  const dtype = values.find((value) => typeof value === "object")?.dtype;
  const terms = values.map((value) => (typeof value === "object" ? value : literal(dtype ?? "float32", value)));
  if (terms.some((term) => term.dtype !== dtype)) throw new Error(`${name} of ${terms.map((term) => term.dtype)}`);
  return terms;
}

/** A function of `assembly/kernels/lanes`, on operands of one type, which is also the result's. */
export function lane(name: string, ...values: TermLike[]): Term {
  const args = alike(name, values);
  return { kind: "lane", dtype: args[0].dtype, name, args };
}

/** A lane function whose result is a bool. */
export function test(name: string, ...values: TermLike[]): Term {
  return { kind: "lane", dtype: "bool", name, args: alike(name, values) };
}

const binary = (name: string) => (a: TermLike, b: TermLike) => lane(name, a, b);
const comparison = (name: string) => (a: TermLike, b: TermLike) => test(name, a, b);

export const add = binary("add");
export const sub = binary("subtract");
export const mul = binary("multiply");
/** Integers round toward zero. */
export const div = binary("divide");
export const min = binary("minimum");
export const max = binary("maximum");
export const and = binary("bitwise_and");
export const or = binary("bitwise_or");
export const not = (value: Term): Term => lane("bitwise_not", value);
export const less = comparison("less");
export const lessEqual = comparison("less_equal");
export const equal = comparison("equal");
export const notEqual = comparison("not_equal");
/** Keeps a NaN. Bounds that are literals make it cheaper than `min` and `max`. */
export const clamp = (value: Term, low: TermLike, high: TermLike): Term => lane("clamp", value, low, high);

/** Float to integer drops the fraction and saturates, with NaN as 0. Integer to integer wraps around. */
export function cast(value: Term, dtype: DType): Term {
  return value.dtype === dtype ? value : { kind: "cast", dtype, args: [value] };
}

/** The same bits, as a type of the same width. */
export function reinterpret(value: Term, dtype: DType): Term {
  return value.dtype === dtype ? value : { kind: "reinterpret", dtype, args: [value] };
}

/** The condition is a bool term, or a condition of the integer algebra. */
export function select(condition: Term | Int, whenTrue: TermLike, whenFalse: TermLike): Term {
  const [a, b] = alike("select", [whenTrue, whenFalse]);
  const chooser =
    typeof condition === "object" && "dtype" in condition ? cast(condition, "bool") : fromInt(condition, "bool");
  if (chooser.kind === "literal") return chooser.value ? a : b;
  return { kind: "select", dtype: a.dtype, args: [chooser, a, b] };
}

/** The element at an index that may be out of range, where `outside` stands in. */
export function atOr(source: Operand, index: readonly Int[], outside: TermLike): Term {
  const inside = I.and(...index.map((value, axis) => I.within(value, source.shape[axis])));
  const clamped = index.map((value, axis) => I.clamp(value, 0, I.sub(source.shape[axis], 1)));
  // Clamping cannot bring an index into an axis that turns out to be empty, so the load then stays at the start.
  const filled = I.and(...source.shape.map((size, axis) => (I.same(clamped[axis], index[axis]) ? 1 : I.less(0, size))));
  const safe = index.length > 1 ? clamped.map((value) => I.mul(value, filled)) : clamped;
  return select(inside, source.at(safe), outside);
}

/** What a reduction over nothing gives. */
export function identityOf(reducer: Reducer, dtype: DType): Term {
  const [lowest, highest] = rangeOf(dtype);
  return literal(dtype, { add: 0, multiply: 1, minimum: highest, maximum: lowest }[reducer]);
}

/** Combines `body` over a box. The extents may depend on the enclosing index, and one below 1 means an empty box. */
export function reduce(reducer: Reducer, extents: readonly Int[], body: (index: readonly Int[]) => Term): Term {
  const first = body(extents.map(() => 0));
  if (extents.every((extent) => extent === 1)) return first;
  if (extents.some((extent) => highOf(extent) <= 0)) return identityOf(reducer, first.dtype);
  return { kind: "reduce", dtype: first.dtype, reducer, extents, body };
}
