// The shapes of sizes and of formulas. Each can hold the other: an index may come from data, and data from an index.

import type { DType } from "../base/dtype.js";

/** A size or an index: a number, or an expression over loop variables and run-time sizes. */
export type Int = number | Polynomial;

interface Bounded {
  /** Equal keys mean equal values. */
  readonly key: string;
  readonly low: number;
  readonly high: number;
}

export interface Polynomial extends Bounded {
  readonly constant: number;
  readonly monomials: readonly Monomial[];
}

export interface Monomial {
  /** Of the atoms alone, without the coefficient. */
  readonly key: string;
  readonly coefficient: number;
  readonly atoms: readonly Atom[];
}

export type Operation = "div" | "mod" | "min" | "max" | "less" | "equal" | "select";

/** What is known of a run-time size besides its bounds. */
export interface SizeFacts {
  /** What the program calls it. */
  readonly name?: string;
  /** The value to plan for. */
  readonly typical?: number;
  /** The compound size that it stands for. */
  readonly definition?: Int;
  /** The same as a short sum of symbols that are no sums themselves, if it is one. */
  readonly sum?: Int;
}

export type Atom = Bounded &
  (
    | ({ readonly kind: "symbol"; readonly args?: undefined } & SizeFacts)
    | { readonly kind: "variable"; readonly args?: undefined; readonly extent: Int }
    | { readonly kind: "value"; readonly args?: undefined; readonly extent: Int; readonly term: Term }
    | { readonly kind: Operation; readonly args: readonly Int[] }
  );

/** A tensor's type, with sizes that may be symbols. */
export interface Shaped {
  readonly dtype: DType;
  readonly shape: readonly Int[];
}

/** A tensor during lowering. */
export interface Operand extends Shaped {
  /** The index must be in range even where a `select` discards the element; `atOr` and `asIndex` see to that. */
  at(index: readonly Int[]): Term;
}

export type Reducer = "add" | "multiply" | "minimum" | "maximum";

export type Term = { readonly dtype: DType } & (
  | { readonly kind: "literal"; readonly value: number | bigint }
  | { readonly kind: "index"; readonly value: Int }
  | { readonly kind: "load"; readonly source: Operand; readonly index: readonly Int[] }
  | { readonly kind: "lane"; readonly name: string; readonly args: readonly Term[] }
  | { readonly kind: "cast" | "reinterpret"; readonly args: readonly [Term] }
  | { readonly kind: "select"; readonly args: readonly [condition: Term, Term, Term] }
  | {
      readonly kind: "reduce";
      readonly reducer: Reducer;
      readonly extents: readonly Int[];
      /** Called more than once, with whatever loop variables suit the memory layout. */
      readonly body: (index: readonly Int[]) => Term;
    }
);
