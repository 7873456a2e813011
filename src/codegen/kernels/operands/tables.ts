// Tables whose rows are looked up, such as embeddings. One that is quantised is read as it is stored, and one that a
// product also multiplies by is read from the product's packed copy, so that it is in memory once.

import type { Operand, Term } from "../../../algebra/formula.js";
import type { Int } from "../../../algebra/int.js";
import * as I from "../../../algebra/int.js";
import { keyOf } from "../../../algebra/polynomial.js";
import { elementCount, type Tensor, tensorBytes } from "../../../base/dtype.js";
import type { SizeEvent, StageGraph } from "../../stages/graph.js";
import { asStage, type Element, type Stage, variablesFor } from "../../stages/stage.js";
import { forEachTerm } from "../../stages/terms.js";
import type { Kernel } from "../kernel.js";
import { constantBehind, opened, readsOnlyConstants, rebuilt, someTerm, termAt, writtenOut } from "./formulas.js";
import { quantizedFormOf } from "./quantized.js";

/** A part of a (batch, K, N) weight in packed form. */
export interface Copy {
  readonly packed: Stage;
  readonly shape: readonly Int[];
  /** What it was packed from. */
  readonly original: Element;
  /** The same value, from the copy. */
  readonly at: Element;
}

interface Table {
  readonly shape: readonly Int[];
  readonly variables: readonly Int[];
  term: Term;
}

/** A smaller table takes too little room to be worth a slower look-up. */
const LEAST_ELEMENTS = 2 ** 12;

const known = new WeakMap<StageGraph, { tables: Table[]; copies: Copy[] }>();

function knownIn(graph: StageGraph) {
  const both = known.get(graph) ?? { tables: [], copies: [] };
  known.set(graph, both);
  return both;
}

/** A constant in another shape is another tensor over the same memory. */
function sameMemory(a: Tensor | undefined, b: Tensor | undefined): boolean {
  const [x, y] = [a && tensorBytes(a), b && tensorBytes(b)];
  return !!x && x.buffer === y?.buffer && x.byteOffset === y.byteOffset;
}

function sameTerm(a: Term, b: Term): boolean {
  if (a.dtype !== b.dtype) return false;
  if (a.kind === "literal") return b.kind === "literal" && Object.is(a.value, b.value);
  if (a.kind === "index") return b.kind === "index" && I.same(a.value, b.value);
  if (a.kind === "load" && b.kind === "load") {
    const [here, there] = [a, b].map(({ index, source }) => keyOf(I.ravel(index, source.shape)));
    return here === there && sameMemory(constantBehind(a), constantBehind(b));
  }
  if (a.kind !== b.kind || !("args" in a) || !("args" in b)) return false;
  if (a.kind === "lane" && b.kind === "lane" && a.name !== b.name) return false;
  return a.args.every((arg, place) => sameTerm(arg, b.args[place]));
}

/** The table's look-ups may have been made before the copy, and a stage must come after those that it reads. */
function moveToFront({ events }: StageGraph, packed: Stage): void {
  const moved = new Set<Stage | SizeEvent>([packed]);
  // The set grows as the loop finds sources.
  for (const { at, shape, definition } of moved as Set<Stage>) {
    if (definition.kind === "concatenation") for (const part of definition.parts) moved.add(asStage(part));
    const formula = opened(at(variablesFor(shape)));
    if (formula) forEachTerm([formula], (term) => term.kind === "load" && moved.add(asStage(term.source)));
  }
  events.sort((a, b) => Number(moved.has(b)) - Number(moved.has(a)));
}

function tie(graph: StageGraph, table: Table, { packed, shape, original, at }: Copy): void {
  const [row, column] = table.variables;
  if (shape[0] !== 1 || shape[1] !== table.shape[1] || shape[2] !== table.shape[0]) return;
  const wanted = writtenOut(original([0, column, row]));
  if (wanted.kind === "literal" || !readsOnlyConstants(wanted)) return;
  if (!someTerm(table.term, (term) => sameTerm(term, wanted))) return;
  table.term = rebuilt(table.term, { term: (term) => (sameTerm(term, wanted) ? at([0, column, row]) : undefined) });
  moveToFront(graph, packed);
}

export function offerCopy(graph: StageGraph, copy: Copy): void {
  const { tables, copies } = knownIn(graph);
  copies.push(copy);
  for (const table of tables) tie(graph, table, copy);
}

/** The element of an operand that is a constant, or only moves and casts one. */
export function constantElement({ shape, at }: Operand, variables = variablesFor(shape)): Term | undefined {
  const term = writtenOut(at(variables));
  return constantBehind(term.kind === "cast" ? term.args[0] : term) && term;
}

function plan(graph: StageGraph, operand: Operand): Operand {
  const { dtype, shape } = operand;
  if (shape.length !== 2 || !I.isStatic(shape) || elementCount(shape) < LEAST_ELEMENTS) return operand;
  const variables = variablesFor(shape);
  const term = quantizedFormOf(operand) ? writtenOut(operand.at(variables)) : constantElement(operand, variables);
  if (!term || !readsOnlyConstants(term)) return operand;
  const { tables, copies } = knownIn(graph);
  const table = { shape, variables, term };
  tables.push(table);
  for (const copy of copies) tie(graph, table, copy);
  // No stage, which would be computed whole ahead of the run. Formulas are read again once every copy is known.
  return { dtype, shape, at: (index) => termAt(table.term, variables, index) };
}

export const TABLE: Kernel = { primitive: "table", accepts: () => true, cost: () => 0, plan };
