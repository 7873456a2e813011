// From the bytes of an ONNX file to a typed module.

import { during } from "../../base/diagnostics.js";
import type { Tensor } from "../../base/dtype.js";
import { warnUnknownOptions } from "../../base/options.js";
import { type Boundary, boundaryAttrs, type NamedSize } from "../../ir/boundary.js";
import * as make from "../../ir/make.js";
import type { Module } from "../../ir/nodes.js";
import type { Operator } from "../../ir/operator.js";
import { tensorType } from "../../ir/types.js";
import { postOrder } from "../../ir/walk.js";
import { operatorOf } from "../../ops/registry.js";
import { assumeNamedSizes } from "../graph/fold.js";
import { toResult } from "../graph/lists.js";
import type { Value } from "../graph/values.js";
import { type Bytes, type ExternalData, externalFilesOf } from "./format/external.js";
import { type Declaration, declaredSizeName, type Graph, type Model, trueInputs } from "./format/model.js";
import { readModel } from "./format/read.js";
import { decodeTensor } from "./format/tensors.js";
import { Conversion } from "./graph.js";
import { checkGiven, parameterOf, type Shapes, type Sizes, sizeGiven, weightsOf } from "./inputs.js";
import { sizeNamesOf } from "./size-names.js";
import { checkSupport } from "./support.js";

export interface OnnxOptions {
  /** Shapes for inputs, by name. Dimensions that neither they nor the model fix stay dynamic. */
  readonly shapes?: Shapes;
  /** By the model's names of sizes, such as `batch_size`: a fixed value, or `{ max, typical }`. */
  readonly sizes?: Sizes;
  /** Names, or `true` for all, whose sizes may differ from one axis to another although the model gives them one name. */
  readonly separateSizes?: boolean | readonly string[];
  /** The bytes of the files that `externalFiles` lists, by name. */
  readonly externalData?: ExternalData;
  /** Makes the float initializers parameters of @main, after the inputs, so that they can be trained. */
  readonly keepInitializers?: boolean;
  /** Operators of your own. A node becomes a call of the one whose `onnx` names it. */
  readonly operators?: readonly Operator[];
  /** Chooses the numbers of the random operators, which are the same in every run. */
  readonly seed?: number;
  /** The file's name, for messages and spans. */
  readonly file?: string;
  /** Hears of what is imported on trust, such as a newer opset. The default is `console.warn`. */
  readonly onWarning?: (message: string) => void;
}

const UNNAMED = "model.onnx";

function boundaryOf(graph: Graph, inputs: readonly Declaration[], options: OnnxOptions): Boundary {
  const names = sizeNamesOf(graph, inputs, options.separateSizes ?? false);
  const named = (name: string): NamedSize => {
    const given = sizeGiven(options.sizes ?? {}, declaredSizeName(name));
    return typeof given === "object" ? { ...given, name } : { name };
  };
  return {
    sizes: new Map(
      inputs.map(({ name }, place) => [name, names[place].map((size) => (size ? named(size) : undefined))]),
    ),
    outputs: graph.outputs.map(({ name }) => name),
  };
}

/** The model is left as it is, so it can be converted again. */
export async function convertModel(model: Model, options: OnnxOptions): Promise<Module> {
  const { shapes = {}, sizes = {}, seed = 0, externalData = {}, keepInitializers } = options;
  const { file = UNNAMED, onWarning = console.warn } = options;
  const operators = options.operators?.map(operatorOf) ?? [];
  checkSupport(model, file, onWarning, operators);
  const conversion = new Conversion(model, { file, externalData, operators, seed });
  const inputs = trueInputs(model.graph);
  checkGiven(inputs, shapes, sizes);
  const params = inputs.map((input) => parameterOf(input, shapes, sizes));
  const attrs = boundaryAttrs(boundaryOf(model.graph, inputs, options));
  assumeNamedSizes(make.fn(params, make.tuple([]), { attrs }));
  const given = new Map<string, Value>(
    inputs.map(({ name, type }, index) => [
      name,
      type.optional ? { kind: "optional", items: [params[index]] } : params[index],
    ]),
  );
  const weights = (keepInitializers ? weightsOf(model.graph) : []).map((stored) => {
    const tensor = conversion.decode(stored);
    const weight = make.variable(stored.name, tensorType(tensor.dtype, tensor.shape));
    conversion.kept.set(weight, tensor);
    given.set(stored.name, weight);
    return weight;
  });

  const results = (await conversion.main(given)).map(toResult);
  const body = results.length === 1 ? results[0] : make.tuple(results);
  const used = new Set(weights.length ? postOrder(body) : []);
  const main = make.fn([...params, ...weights.filter((weight) => used.has(weight))], body, { attrs });
  return { functions: new Map([["main", main]]), dataTypes: [], typed: true, labels: conversion.labels };
}

/**
 * A module whose @main takes the graph's inputs and returns its output, or a tuple of several. Its constants may share
 * the memory of `bytes` and of the external data, which must then stay unchanged.
 */
export function fromOnnx(bytes: Bytes, options: OnnxOptions = {}): Promise<Module> {
  warnUnknownOptions("fromOnnx", options, [
    "shapes",
    "sizes",
    "separateSizes",
    "seed",
    "externalData",
    "keepInitializers",
    "operators",
    "file",
    "onWarning",
  ]);
  return during("import", async () => convertModel(readModel(bytes, options.file ?? UNNAMED), options));
}

/** The files beside a model that hold its external data. A name that leads out of the model's folder is refused. */
export function externalFiles(bytes: Bytes, file = UNNAMED): string[] {
  return during("import", () => externalFilesOf(readModel(bytes, file)));
}

/** The values of the float initializers, by name: the starting point for a model imported with `keepInitializers`. */
export function initializers(
  bytes: Bytes,
  options: Pick<OnnxOptions, "externalData" | "file"> = {},
): Map<string, Tensor> {
  warnUnknownOptions("initializers", options, ["externalData", "file"]);
  const { externalData, file = UNNAMED } = options;
  return during("import", () => {
    const weights = weightsOf(readModel(bytes, file).graph);
    return new Map(weights.map((stored) => [stored.name, decodeTensor(stored, externalData ?? {})]));
  });
}
