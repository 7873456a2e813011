// Compiles straight into a running model. With no artifact in between, each weight goes from its file to the model's
// memory and is packed there.

import { during } from "../base/diagnostics.js";
import { piecesOf } from "../formats/artifact/program.js";
import type { Module } from "../ir/nodes.js";
import { bodiesIn } from "../runtime/host-calls.js";
import { type Model, startModel } from "../runtime/model.js";
import { checkLoadOptions, type LoadOptions } from "../runtime/open.js";
import { type CompileOptions, compileArtifact } from "./index.js";

export async function compileToModel(
  module: Module,
  compileOptions: CompileOptions = {},
  loadOptions: LoadOptions = {},
): Promise<Model> {
  checkLoadOptions("load", loadOptions);
  const artifact = await compileArtifact(module, compileOptions, { packAtLoad: true, mayWiden: true });
  const host = { ...bodiesIn(artifact.program), ...loadOptions.host };
  return during("load", () => startModel(artifact, piecesOf(artifact.program), { ...loadOptions, host }));
}
