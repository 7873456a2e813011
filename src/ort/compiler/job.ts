// What the compiler is asked, and what it answers. It is all plain data, which can pass to and from a worker.

import type { Diagnostic } from "../../base/error.js";
import type { Model } from "../../frontends/onnx/format/model.js";
import type { OnnxOptions } from "../../frontends/onnx/import.js";

/** One way to compile a model: how much of its inputs' shapes is fixed, and whether its names of sizes are believed. */
export type Variant = Pick<OnnxOptions, "shapes" | "separateSizes">;

export interface Contents {
  readonly name: string;
  readonly model: Uint8Array;
  readonly externalData: ReadonlyMap<string, Uint8Array>;
  /** What `model` holds, if it has been read already. */
  readonly parsed?: Model;
}

export interface Job extends Contents {
  /** The first that can be imported is compiled. */
  readonly variants: readonly Variant[];
  /** The variant whose fault is reported if none can. */
  readonly blamed: number;
  readonly relaxedSimd?: boolean;
}

export interface Compiled<Result> {
  /** Its place among the job's variants. */
  readonly variant: number;
  readonly result: Result;
}

export type Answer = Compiled<Uint8Array> | { readonly diagnostics: readonly Diagnostic[] };
