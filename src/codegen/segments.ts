// The back end: straight-line functions in, a program out.

import * as I from "../algebra/int.js";
import { RelayError } from "../base/diagnostics.js";
import { type Tensor, tensorBytes } from "../base/dtype.js";
import type { Program } from "../formats/artifact/program.js";
import type { Fn } from "../ir/nodes.js";
import { type LoweredSegment, lowerSegment } from "./lower/lower.js";
import type { Buffer } from "./plan/layout.js";
import { Words } from "./plan/words.js";
import { openBakery } from "./schedule/bake.js";
import { Constants } from "./schedule/constants.js";
import { findGrowths, type Growth, withGrowths } from "./schedule/growth.js";
import { writeProgram } from "./schedule/image.js";
import { schedule, type Workshop } from "./schedule/schedule.js";
import { Templates } from "./schedule/templates.js";
import type { KernelOptions } from "./stages/graph.js";
import { Stage } from "./stages/stage.js";
import { Linker } from "./wasm/linker.js";

/** To kernels an address of 0 means "none", and what follows it is the runtime's. */
const FIRST_ADDRESS = 64;

/** A segment cannot be planned, because a size in it is known only at run time. */
export class DynamicShapeError extends RelayError {}

export interface SegmentOptions extends KernelOptions {
  /** Whether inputs and outputs get fixed addresses, which needs every size to be static. */
  readonly planned: boolean;
  /** If not, only primitive functions fuse. */
  readonly fuse: boolean;
  /** Whether work on constants is done before the first run. It is, unless this is false. */
  readonly precompute?: boolean;
  /** Whether all of that work is left for the model's own memory, as suits a program that is never stored. */
  readonly packAtLoad?: boolean;
  /** Lets outputs grow from inputs in place. Told those that do, it gives the outermost axis of each segment's inputs. */
  readonly arrange?: (growths: readonly (readonly Growth[])[]) => readonly (readonly number[])[];
  /** Tensors to place in static memory. */
  readonly constants?: readonly Tensor[];
}

function demandStatic({ graph }: LoweredSegment): void {
  const dynamic = graph.events.find((event) => !(event instanceof Stage) || !I.isStatic(event.shape));
  if (!dynamic) return;
  const { span } = dynamic instanceof Stage ? dynamic.origin : dynamic;
  throw new DynamicShapeError([{ message: "a dynamic shape: this size is known only at run time", span }]);
}

/**
 * Each function takes tensors or tuples of them, and holds only constants, operator calls, tuples, constructors, blocks
 * and direct calls of such functions. Its ports are the tensors of its parameters and of its result, depth first.
 */
export async function compileSegments(
  fns: readonly Fn[],
  { planned, fuse, precompute = true, packAtLoad, arrange, constants = [], ...forKernels }: SegmentOptions,
): Promise<{ program: Program; constantAddresses: number[] }> {
  const linker = new Linker();
  const shop: Workshop = {
    planned,
    fuse,
    precompute,
    words: new Words(FIRST_ADDRESS),
    linker,
    templates: new Templates(),
    bakery: packAtLoad ? linker : new Linker(),
  };
  const lowered = fns.map((fn) => lowerSegment(fn, !planned, fuse, forKernels));
  if (planned) lowered.forEach(demandStatic);
  const growths = lowered.map((segment) => (arrange ? findGrowths(segment) : []));
  const outers = arrange?.(growths);
  const drafts = lowered.map((segment, index) =>
    schedule(withGrowths(segment, growths[index], outers?.[index] ?? []), shop),
  );
  const shared = new Constants(drafts.flatMap(({ early }) => early));
  const bakery = packAtLoad ? undefined : await openBakery(shared, shop.bakery, FIRST_ADDRESS);
  const extra = constants.map((tensor): Buffer => {
    const data = tensorBytes(tensor);
    return { dtype: tensor.dtype, bytes: data.length, storage: "constant", data };
  });
  const program = writeProgram(drafts, extra, shop, shared, bakery);
  return { program, constantAddresses: extra.map((buffer) => shared.original(buffer).address as number) };
}
