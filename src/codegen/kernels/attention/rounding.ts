// Decides whether attention may round its operands to 16 bits: only where far coarser rounding has gone before.

import type { Attention } from "../../../algebra/lowering.js";
import type { StageGraph } from "../../stages/graph.js";
import { asStage, variablesFor } from "../../stages/stage.js";
import { forEachTerm } from "../../stages/terms.js";
import { MOST_OPENED } from "../operands/formulas.js";

/** Longer rows leave too few bits for each element of a sum. */
const LONGEST_ROW = 256;

/** Whether the queries come from an integer product, with no other kernel in between. */
export function mayRound(graph: StageGraph, { query, channels, width }: Attention): boolean {
  if (!graph.mayReorder || Math.max(channels, width) > LONGEST_ROW) return false;
  // Iterating a set also visits what is added on the way.
  const reached = new Set([asStage(query)]);
  for (const { definition, dtype, shape } of reached) {
    if (definition.kind === "blocks" && dtype === "int32") return true;
    if (reached.size > MOST_OPENED) break;
    if (definition.kind === "concatenation") for (const part of definition.parts) reached.add(asStage(part));
    if (definition.kind !== "formula") continue;
    forEachTerm([definition.sample ?? definition.element(variablesFor(shape))], (term) => {
      if (term.kind === "load") reached.add(asStage(term.source));
    });
  }
  return false;
}
