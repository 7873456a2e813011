// Opening an ONNX model: what it declares, its data files, and its first compilation.

import type { FileType, InferenceSession } from "onnxruntime-common";
import { fail } from "../../base/error.js";
import { externalFilesOf } from "../../frontends/onnx/format/external.js";
import { type Declaration, trueInputs } from "../../frontends/onnx/format/model.js";
import { readModel } from "../../frontends/onnx/format/read.js";
import { elementTypeName } from "../../frontends/onnx/format/tensors.js";
import { hasFolder, readFile } from "../files.js";
import type { Port, Program } from "../program.js";
import { type Placement, settings, usesRelaxedSimd } from "../settings.js";
import { beside } from "./beside.js";
import { type ModelFile, Sources } from "./sources.js";
import { Variants } from "./variants.js";

type Options = InferenceSession.SessionOptions;

function overridesOf({ freeDimensionOverrides = {} }: Options): Map<string, number> {
  const overrides = new Map(Object.entries(freeDimensionOverrides));
  for (const [name, size] of overrides) {
    if (Number.isInteger(size) && size >= 0) continue;
    fail(`the free dimension override for ${name} must be a whole number of at least 0, not ${size}`);
  }
  return overrides;
}

function portOf({ name, type }: Declaration, overrides: ReadonlyMap<string, number>): Port {
  if (type.kind !== "tensor") return { name };
  const shape = type.shape?.map((size, axis) => {
    const sizeName = type.sizeNames?.[axis];
    return size === "?" && sizeName ? (overrides.get(sizeName) ?? sizeName) : size;
  });
  return { name, dtype: elementTypeName(type.elementType), shape };
}

/** The options come first, and then the model's folder. */
function readDataFiles(names: readonly string[], model: FileType, { externalData = [] }: Options) {
  const given = new Map(
    externalData.map((entry) => {
      const { path, data } = typeof entry === "string" ? { path: entry, data: entry } : entry;
      return [path.replaceAll("\\", "/").replace(/^\.\//, ""), data];
    }),
  );
  return Promise.all(
    names.map(async (name): Promise<ModelFile> => {
      const file =
        given.get(name) ??
        (hasFolder(model)
          ? await beside(model, name)
          : fail(`the model keeps data in the file ${name}; give that as externalData: [{ path, data }]`));
      return { file, name, bytes: await readFile(file, hasFolder(file) ? file : name) };
    }),
  );
}

export async function openOnnx(model: ModelFile, options: Options, placement: Placement): Promise<Program> {
  const overrides = overridesOf(options);
  const parsed = readModel(model.bytes, model.name);
  const [inputs, outputs] = [trueInputs(parsed.graph), parsed.graph.outputs].map((declarations) =>
    declarations.map((declaration) => portOf(declaration, overrides)),
  );
  const dataFiles = await readDataFiles(externalFilesOf(parsed), model.file, options);
  const sources = new Sources([model, ...dataFiles], parsed);
  const variants = new Variants(inputs, outputs, sources, {
    ...placement,
    cache: settings.cache,
    relaxedSimd: usesRelaxedSimd(),
  });
  await variants.start();
  return variants;
}
