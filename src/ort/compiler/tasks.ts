// The importer and the compiler, as `relayc/ort` uses them in its own thread or in a worker.

import { during, RelayError } from "../../base/error.js";
import { compileToModel } from "../../compile/direct.js";
import { compileToBytes } from "../../compile/index.js";
import { readModel } from "../../frontends/onnx/format/read.js";
import { convertModel } from "../../frontends/onnx/import.js";
import type { Module } from "../../ir/nodes.js";
import type { LoadOptions, Model } from "../../runtime/model.js";
import { serve } from "../../runtime/workers/channel.js";
import { explainAllocation } from "../allocation.js";
import type { Answer, Compiled, Job } from "./job.js";

async function importFirst({ name, model, parsed, externalData, variants, blamed }: Job): Promise<Compiled<Module>> {
  const read = parsed ?? during("import", () => readModel(model, name));
  const faults: RelayError[] = [];
  for (const [variant, options] of variants.entries()) {
    try {
      const result = await during("import", () => convertModel(read, { ...options, externalData, file: name }));
      return { variant, result };
    } catch (error) {
      if (!(error instanceof RelayError)) throw error;
      faults.push(error);
    }
  }
  throw faults[blamed];
}

async function compileWith<Result>(job: Job, finish: (module: Module) => Promise<Result>): Promise<Compiled<Result>> {
  try {
    const { variant, result } = await importFirst(job);
    return { variant, result: await finish(result) };
  } catch (error) {
    explainAllocation(error, job.name);
  }
}

export const toArtifact = (job: Job): Promise<Compiled<Uint8Array>> =>
  compileWith(job, (module) => compileToBytes(module, { relaxedSimd: job.relaxedSimd }, { mayWiden: true }));

export const toModel = (job: Job, options: LoadOptions): Promise<Compiled<Model>> =>
  compileWith(job, (module) => compileToModel(module, { relaxedSimd: job.relaxedSimd }, options));

/** A worker's whole program. It answers nothing if it fails through no fault of the model. */
export function serveJobs(): Promise<void> {
  return serve<Job, Answer | undefined>(async (job, reply) => {
    try {
      const compiled = await toArtifact(job);
      reply(compiled, [compiled.result.buffer as ArrayBuffer]);
    } catch (error) {
      reply(error instanceof RelayError ? { diagnostics: error.diagnostics } : undefined);
    }
  });
}
