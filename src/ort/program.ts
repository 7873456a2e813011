// What a session runs, and the simplest kind: one compiled model.

import type { Tensor, Value } from "../base/tensor.js";
import { loadInWorker, type WorkerModel } from "../runtime/hosted/worker-model.js";
import { load, type Model } from "../runtime/model.js";
import type { Source } from "../runtime/source.js";
import type { Placement } from "./settings.js";

/** An input or an output. */
export interface Port {
  readonly name: string;
  /** Absent if it is not a tensor. */
  readonly dtype?: string;
  /** A size that is not fixed is its name, or "?". Absent if even the rank is unknown. */
  readonly shape?: readonly (number | string)[];
}

export interface Program {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Gives every output. It reads or copies the inputs before it first waits, and is called for one run at a time. */
  run(inputs: readonly Tensor[]): Promise<readonly Value[]>;
  dispose(): void;
}

export class ModelProgram implements Program {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  private readonly resident: readonly string[];

  constructor(private readonly model: Model | WorkerModel) {
    this.inputs = model.inputs;
    this.outputs = model.outputs;
    // A merged decoder's `present` of cross-attention neither grows nor passes through, but it comes back all the same.
    const returning = model.outputs.filter(({ name, cache }) => cache || name.startsWith("present"));
    this.resident = returning.map(({ name }) => name);
  }

  async run(inputs: readonly Tensor[]): Promise<readonly Value[]> {
    const { model, resident, outputs } = this;
    // Naming a decoder's dozens of outputs, only to list them again, would cost time in each token.
    const result = await ("memoryBytes" in model ? model.run(inputs, { resident }) : model.run(inputs));
    return Array.isArray(result) && result.length === outputs.length ? result : [result];
  }

  dispose(): void {
    this.model.dispose();
  }
}

export async function startArtifact(artifact: Source, name: string, { proxy, ...options }: Placement) {
  return new ModelProgram(await (proxy ? loadInWorker : load)(artifact, { ...options, name }));
}
