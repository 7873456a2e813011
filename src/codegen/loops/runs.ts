// Loops whose indices bend, as those of a padding or a tiling do. Between the bends lie long runs in which every index
// is linear, and those go as fast as a copy. Only the few elements at a bend are gathered one by one.

import type { Term } from "../../algebra/formula.js";
import * as F from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { type Atom, fromAtom, monomialsOf, soleAtom, someAtom } from "../../algebra/polynomial.js";
import { rebuilt } from "../kernels/operands/formulas.js";
import type { Layout } from "../plan/layout.js";
import { estimate, forEachTerm, intsOf } from "../stages/terms.js";
import type { Scope } from "../wasm/writer.js";
import { type At, type Axis, laneIn, writeLoop } from "./loops.js";
import { isLinear } from "./shape.js";
import type { StepWriter } from "./step-writer.js";

/** Finding where a run ends costs about as much as gathering this many elements. */
const SHORTEST_RUN = 24;

/** A value along a run: `first` at its start, and `slope` more with each element. */
interface Line {
  readonly first: Int;
  readonly slope: number;
}

const difference = (a: Line, b: Line, less = 0): Line => ({
  first: I.sub(a.first, I.add(b.first, less)),
  slope: a.slope - b.slope,
});

/** Straightens values along the run that starts where `variable` is `start`. */
class Run {
  /** The run lasts while none of these is negative. */
  readonly limits: Line[] = [];
  /** False once a value has turned up that cannot be straightened, or only for a few elements. */
  isWorthwhile = true;
  private readonly key: string | undefined;
  private readonly lines = new Map<string, Line>();

  constructor(
    variable: Int,
    private readonly start: Int,
  ) {
    this.key = soleAtom(variable)?.key;
  }

  private readonly moves = (atom: Atom): boolean => someAtom(fromAtom(atom), ({ key }) => key === this.key);

  lineOf(value: Int): Line {
    this.isWorthwhile &&= !someAtom(value, ({ kind }) => kind === "value");
    let [first, slope] = [value, 0];
    for (const { coefficient, atoms } of monomialsOf(value)) {
      const [moving, ...others] = atoms.filter(this.moves);
      if (!moving) continue;
      const line = this.lines.get(moving.key) ?? this.lineOfAtom(moving);
      this.lines.set(moving.key, line);
      let factors = atoms.filter((atom) => atom !== moving).map(fromAtom);
      if (line.slope) {
        // A condition that an index is multiplied by, such as that its axis is not empty, is taken to hold.
        this.isWorthwhile &&= atoms.every((atom) => atom === moving || (atom.low === 0 && atom.high === 1));
        for (const factor of factors) this.limits.push({ first: I.sub(factor, 1), slope: 0 });
        factors = [];
      }
      this.isWorthwhile &&= !others.length;
      first = I.add(first, I.mul(-coefficient, ...atoms.map(fromAtom)), I.mul(coefficient, line.first, ...factors));
      slope += coefficient * line.slope;
    }
    return { first, slope };
  }

  private lineOfAtom(atom: Atom): Line {
    if (!atom.args) return { first: this.start, slope: 1 };
    const [a, b] = atom.args.map((arg) => this.lineOf(arg));
    switch (atom.kind) {
      case "min":
      case "max": {
        const follows = a.slope && b.slope ? a.slope > b.slope : a.slope !== 0;
        const [kept, other] = follows ? [a, b] : [b, a];
        if (!kept.slope) return { first: (atom.kind === "min" ? I.min : I.max)(a.first, b.first), slope: 0 };
        this.limits.push(atom.kind === "min" ? difference(other, kept) : difference(kept, other));
        return kept;
      }
      case "less":
        this.limits.push(difference(b, a, 1));
        return { first: 1, slope: 0 };
      case "div":
      case "mod": {
        const [quotient, remainder] = I.divMod(a.first, b.first);
        const rest = { first: remainder, slope: a.slope };
        this.isWorthwhile &&= !b.slope && estimate(b.first) >= SHORTEST_RUN * Math.abs(a.slope);
        if (a.slope) this.limits.push(a.slope < 0 ? rest : difference(b, rest, 1));
        return atom.kind === "mod" ? rest : { first: quotient, slope: 0 };
      }
      default:
        this.isWorthwhile = false;
        return a;
    }
  }

  /** Finds the limits of every index in the term. */
  over(term: Term): this {
    forEachTerm([term], (part) => {
      this.isWorthwhile &&= part.kind !== "reduce";
      for (const value of intsOf(part)) this.lineOf(value);
    });
    return this;
  }

  /** The term `offset` elements into the run. */
  termAt(term: Term, offset: Int): Term {
    const straight = (value: Int) => {
      const { first, slope } = this.lineOf(value);
      return I.add(first, I.mul(slope, offset));
    };
    return rebuilt(term, {
      term(part) {
        if (part.kind === "load") return part.source.at(part.index.map(straight));
        return part.kind === "index" ? F.fromInt(straight(part.value), part.dtype) : undefined;
      },
    });
  }

  /** At most `most`, and not positive if there is no run. */
  length(most: Int): Int {
    const lengthUnder = ({ first, slope }: Line) =>
      slope < 0 ? I.add(I.div(first, -slope), 1) : I.select(I.less(first, 0), 0, most);
    return this.limits.map(lengthUnder).reduce(I.min, most);
  }
}

export function hasRuns(layout: Layout, term: Term, variable: Int, extent: Int): boolean {
  if (estimate(extent) < SHORTEST_RUN || isLinear(layout, [term], variable)) return false;
  return new Run(variable, I.variable(extent)).over(term).isWorthwhile;
}

/** The innermost loop, at the position `outer` of the others. An element may be written twice. */
export function writeRuns(step: StepWriter, scope: Scope, outer: readonly Int[], axis: Axis, at: At): void {
  const { extent, start = 0, end = extent } = axis;
  const { ints, code } = step;
  const variable = I.variable(extent);
  const [term] = at([...outer, variable]);
  /** A name of its own for a value, so that nothing that uses it is computed ahead of `home`. */
  const held = (home: Scope, value: Int, limit = extent) =>
    step.bind(I.variable(limit), { scope: home }, ints.write(value));
  code.stridingLoop(scope, ints.write(start), ints.write(end), (inner, counter) => {
    const position = step.bind(I.variable(extent), { scope: inner }, counter);
    const left = I.sub(end, position);
    const found = new Run(variable, position).over(term).length(left);
    const length = step.bind(I.symbol(-I.LARGEST_SIZE), { scope: inner }, ints.write(found));
    const isRun = I.less(3, length);
    const fits = I.less(3, left);
    code.when(inner, ints.write(isRun), (run) => {
      const first = held(run, position);
      const odd = I.mod(length, 4);
      // One vector takes the odd elements, and whole ones the rest. As two turns of one loop, they share their code.
      writeLoop(step, run, { extent: 2, start: I.equal(odd, 0) }, (part, isRest) => {
        const skipped = held(part, I.mul(isRest, odd));
        const end = held(part, I.select(isRest, I.div(length, 4), 1));
        writeLoop(step, part, { extent: I.div(extent, 4), end }, (home, vector) => {
          const offset = I.add(I.add(skipped, I.mul(4, vector)), laneIn(step, home));
          at([...outer, I.add(first, offset)])[1](home, new Run(variable, first).termAt(term, offset));
        });
      });
    });
    code.when(inner, ints.write(I.and(I.not(isRun), fits)), (home) => {
      at([...outer, I.add(held(home, position, I.sub(extent, 3)), laneIn(step, home))])[1](home);
    });
    code.when(inner, ints.write(I.not(fits)), (tail) => {
      writeLoop(step, tail, { extent, start: position, end }, (home, last) => at([...outer, last])[1](home));
    });
    return ints.write(I.max(length, 4));
  });
}
