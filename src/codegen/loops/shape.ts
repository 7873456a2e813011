// Chooses the shape of a loop nest: which axes to merge into one loop, and whether the last one is worth vectorising.

import type { Term } from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { soleAtom, someAtom } from "../../algebra/polynomial.js";
import type { Layout } from "../plan/layout.js";
import { variablesFor } from "../stages/stage.js";
import { estimate, estimateStride, forEachTerm, intsOf } from "../stages/terms.js";

/** What the loops evaluate at an index. */
export type Probe = (index: readonly Int[]) => readonly Term[];

export interface LoopShape {
  readonly extents: readonly Int[];
  /** The original index, from the loops' variables. */
  index(variables: readonly Int[]): Int[];
}

/** Reductions up to this size are written out, so that their addresses are hoisted and their loads overlap. */
export function isUnrolled(extents: readonly Int[]): boolean {
  const count = I.product(extents);
  return typeof count === "number" && count <= 9;
}

/** Whether a term is small enough to be written out several times. */
export function isShort(term: Term): boolean {
  let size = 0;
  forEachTerm([term], (part) => {
    size += part.kind === "reduce" ? Infinity : 1;
  });
  return size <= 12;
}

const mentions = (value: Int, variable: Int): boolean =>
  someAtom(value, (atom) => atom.key === soleAtom(variable)?.key);

/** Whether every offset and index is a plain multiple of the variable, plus something that does not involve it. */
export function isLinear(layout: Layout, terms: readonly Term[], variable: Int): boolean {
  let linear = true;
  const bends = (value: Int) => someAtom(value, ({ args = [] }) => args.some((arg) => mentions(arg, variable)));
  forEachTerm(terms, (term) => {
    linear &&= !(term.kind === "load" ? [layout.offsetOf(term)] : intsOf(term)).some(bends);
  });
  return linear;
}

/** Merges the innermost axes for as long as every access runs straight through them. Axes of size 1 vanish. */
export function coalesce(layout: Layout, extents: readonly Int[], order: readonly number[], probe: Probe): LoopShape {
  const axes = order.filter((axis) => extents[axis] !== 1);
  const merging = (count: number): LoopShape => {
    const outer = axes.slice(0, axes.length - count).map((axis) => extents[axis]);
    const inner = axes.slice(outer.length).map((axis) => extents[axis]);
    return {
      extents: inner.length ? [...outer, I.product(inner)] : [],
      index(variables) {
        const values = [...variables.slice(0, outer.length), ...I.unravel(variables[outer.length], inner)];
        return extents.map((_, axis) => values[axes.indexOf(axis)] ?? 0);
      },
    };
  };
  // Two negative extents would multiply to a positive one.
  const mergeable = axes.every((axis) => I.less(extents[axis], 0) === 0);
  for (let count = axes.length; count > 1 && mergeable; count--) {
    const shape = merging(count);
    const variables = variablesFor(shape.extents);
    if (isLinear(layout, probe(shape.index(variables)), variables[variables.length - 1])) return shape;
  }
  return merging(Math.min(1, axes.length));
}

/**
 * Whether to put neighbouring elements of `variable` in the lanes. If not, each reduction vectorises its own axis,
 * which is right when that is the one that lies contiguous, and necessary when its length varies with the variable.
 */
export function suitsLanes(layout: Layout, terms: readonly Term[], variable: Int): boolean {
  let [votes, possible] = [0, true];
  forEachTerm(terms, (term, enclosing) => {
    if (term.kind === "reduce") possible &&= !term.extents.some((extent) => varies(extent, variable));
    const loops = enclosing.filter((opened) => !isUnrolled(opened.term.extents));
    if (term.kind !== "load" || !loops.length) return;
    const offset = layout.offsetOf(term);
    const stride = estimateStride(offset, variable);
    const contiguous = loops.some(({ term: { extents }, variables }) =>
      variables.some((own, axis) => estimate(extents[axis]) >= 4 && estimateStride(offset, own) === 1),
    );
    votes += stride === 1 ? 1 : -Number(stride > 1 && contiguous);
  });
  return possible && votes >= 0;
}

/** Unlike `mentions`, it looks inside indices that come from data. */
function varies(value: Int, variable: Int): boolean {
  return someAtom(value, (atom) => {
    if (atom.kind !== "value") return atom.key === soleAtom(variable)?.key;
    let found = false;
    forEachTerm([atom.term], (term) => {
      found ||= intsOf(term).some((part) => mentions(part, variable));
    });
    return found;
  });
}
