// Writes nested loops whose innermost axis goes four elements at a time, with the remainder one at a time.

import type { Term } from "../../algebra/formula.js";
import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { highOf, soleAtom } from "../../algebra/polynomial.js";
import type { RangePlace } from "../stages/block-kernel.js";
import { PARAMETERS, type Scope } from "../wasm/writer.js";
import type { StepWriter } from "./step-writer.js";

/** The part [start, end) of an axis. A vectorised axis starts at a multiple of 4, and ends at one or at its extent. */
export interface Axis {
  readonly extent: Int;
  readonly start?: Int;
  readonly end?: Int;
}

/** For a position in the loops: the term there, and a function that writes it, or another form of it, to its place. */
export type At = (loops: readonly Int[]) => [Term, (inner: Scope, term?: Term) => void];

export type Body = (scope: Scope, index: readonly Int[], vectorised: boolean) => void;

/** The variable keeps the whole axis's extent, from which the algebra proves that indices stay in range. */
export function writeLoop(
  step: StepWriter,
  scope: Scope,
  axis: Axis,
  body: (scope: Scope, variable: Int) => void,
): void {
  const { extent, start = 0, end = extent } = axis;
  const count = I.sub(end, start);
  if (count === 1) body(scope, start);
  else if (typeof count !== "number" || count > 0) {
    step.code.loop(scope, step.ints.write(start), step.ints.write(end), (inner, counter) => {
      body(inner, step.bind(I.variable(extent), { scope: inner }, counter));
    });
  }
}

/** An axis that starts at a multiple of 4, as its whole groups of four positions and the positions left over. */
export function inFours({ extent, start = 0, end = extent }: Axis): [groups: Axis, rest: Axis] {
  const groups = { extent: I.div(extent, 4), start: I.div(start, 4), end: I.div(end, 4) };
  return [groups, I.mod(extent, 4) === 0 ? { extent: 0 } : { extent, start: I.max(I.mul(groups.end, 4), 0), end }];
}

/** The four indices of a group, whose number is at `axis`. */
export const membersOf = (index: readonly Int[], axis: number): Int[][] =>
  [0, 1, 2, 3].map((member) => index.with(axis, I.add(I.mul(index[axis], 4), member)));

/** A lane's number within the vector, for use inside `scope`. */
export function laneIn(step: StepWriter, scope: Scope): Int {
  const lane = I.variable(4);
  return step.bind(lane, { scope, lane: soleAtom(lane)?.key });
}

/** Takes the indices of four neighbouring vectors at once. Its axis must start at a multiple of 16. */
export type WideBody = (scope: Scope, indices: readonly (readonly Int[])[]) => void;

export function writeLoops(
  step: StepWriter,
  root: Scope,
  axes: readonly Axis[],
  vectorise: boolean,
  body: Body,
  wide?: WideBody,
): void {
  const innermost = (scope: Scope, index: readonly Int[], { extent, start = 0, end = extent }: Axis): void => {
    if (typeof extent === "number" && extent < 4) {
      // Such as an image's three colours, for which a loop would cost more than its body.
      for (let position = 0; position < extent; position++) body(scope, [...index, position], false);
      return;
    }
    let from = I.div(start, 4);
    if (wide && highOf(extent) >= 16) {
      writeLoop(
        step,
        scope,
        { extent: I.div(extent, 16), start: I.div(start, 16), end: I.div(end, 16) },
        (inner, group) => {
          const first = I.add(I.mul(group, 16), laneIn(step, inner));
          wide(
            inner,
            [0, 4, 8, 12].map((offset) => [...index, I.add(first, offset)]),
          );
        },
      );
      from = I.max(I.mul(I.div(end, 16), 4), 0);
    }
    const vectors = I.div(end, 4);
    if (!(wide && I.mod(extent, 16) === 0)) {
      writeLoop(step, scope, { extent: I.div(extent, 4), start: from, end: vectors }, (inner, vector) => {
        body(inner, [...index, I.add(I.mul(vector, 4), laneIn(step, inner))], true);
      });
    }
    writeLoop(step, scope, inFours({ extent, start, end })[1], (inner, variable) =>
      body(inner, [...index, variable], false),
    );
  };
  const enter = (scope: Scope, index: readonly Int[]): void => {
    const axis = axes[index.length];
    if (!axis) body(scope, index, false);
    else if (vectorise && index.length === axes.length - 1) innermost(scope, index, axis);
    else writeLoop(step, scope, axis, (inner, variable) => enter(inner, [...index, variable]));
  };
  enter(root, []);
}

/** The loop over the step's range of tasks, which are the indices of `grid`. Gives their number. */
export function writeTasks(
  step: StepWriter,
  grid: readonly Int[],
  body: (scope: Scope, task: readonly Int[], range: RangePlace) => void,
): Int {
  const extent = I.product(grid);
  const [start, end] = extent === 1 ? [0, 1] : [step.symbolFor(PARAMETERS.from), step.symbolFor(PARAMETERS.to)];
  writeLoop(step, step.code.root, { extent, start, end }, (scope, task) =>
    body(scope, I.unravel(task, grid), { firstInRange: I.equal(task, start), leftInRange: I.sub(end, task) }),
  );
  return extent;
}
