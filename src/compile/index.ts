// From a module to an artifact: binding, optimisation, the choice of executor, and code generation.

import { type Diagnostic, during, fail } from "../base/diagnostics.js";
import { warnUnknownOptions } from "../base/options.js";
import { compileSegments, DynamicShapeError, type SegmentOptions } from "../codegen/segments.js";
import { SpecWriter } from "../codegen/specs.js";
import { compileForVm } from "../codegen/vm/index.js";
import type { Artifact } from "../formats/artifact/read.js";
import { writeArtifact } from "../formats/artifact/write.js";
import { demandModule } from "../ir/given.js";
import { extractFunction, functionNamed } from "../ir/module.js";
import type { Constant, Fn, Module } from "../ir/nodes.js";
import { someType, typeText } from "../ir/types.js";
import { postOrder } from "../ir/walk.js";
import { evaluateStatically } from "../passes/evaluate/index.js";
import { passesForLevel } from "../passes/levels.js";
import { transform } from "../passes/transform.js";
import { bindAndName, type Params } from "./bind.js";
import { externalsIn, isSeparable, splitAtExternals, withDirectCalls } from "./externals.js";
import { countParameters } from "./parameters.js";
import { resultLayout } from "./result-layout.js";
import { describeFunction } from "./signature.js";
import { shrinkWeights, WEIGHT_FORMATS, type WeightFormat, type WeightReport } from "./weights.js";

export interface CompileOptions {
  /** 0 to 3. The default is 3. */
  readonly optLevel?: number;
  /** The default, "auto", takes the graph executor if the program can be made static, and else the VM. */
  readonly executor?: "auto" | "graph" | "vm";
  /** Values for parameters of `@main`, by name without `%`. They become constants. */
  readonly params?: Params;
  /** How large float32 constants are stored. Products and look-ups read them in that form. */
  readonly weights?: WeightFormat;
  /** Lets products on 4-bit weights use relaxed SIMD where a host has it. Results then depend on the processor. */
  readonly relaxedSimd?: boolean;
  /** Told how much smaller and how much less exact the option `weights` made the weights. */
  readonly onWeights?: (report: WeightReport) => void;
}

type Target = Pick<SegmentOptions, "packAtLoad" | "mayWiden">;

type Code = Pick<Artifact, "executor" | "program">;

function demandData(module: Module): void {
  const missing = new Map<number, Constant>();
  for (const node of [...module.functions.values()].flatMap(postOrder)) {
    if (node.kind === "constant" && typeof node.value === "number" && !missing.has(node.value)) {
      missing.set(node.value, node);
    }
  }
  const [first] = missing.values();
  if (!first) return;
  const shown = [...missing.keys()].slice(0, 8).map((index) => `meta[relay.Constant][${index}]`);
  const rest = missing.size - shown.length;
  const subject = `${shown.join(", ")}${rest ? ` and ${rest} more` : ""} ${missing.size > 1 ? "have" : "has"}`;
  fail(`${subject} no data, so the program cannot run; dump it with its #[metadata] section`, first.span);
}

/** The graph executor's inputs have fixed places, which only tensors of static shape can have. */
function dynamicParameter({ params }: Fn): Diagnostic | undefined {
  const param = params.find(({ type }) =>
    someType(type, (part) => (part.kind === "tensor" ? part.shape.includes("?") : part.kind !== "tuple")),
  );
  return (
    param && { message: `%${param.name} has the type ${typeText(param.type)}, which is not static`, span: param.span }
  );
}

/** The first function is `@main`. */
async function planGraph(fns: readonly Fn[], settings: Omit<SegmentOptions, "planned">): Promise<Code | Diagnostic> {
  const [fn] = fns;
  const obstacle = dynamicParameter(fn);
  if (obstacle) return obstacle;
  try {
    const { program } = await compileSegments(fns, { ...settings, planned: true });
    return { executor: { kind: "graph", result: resultLayout(fn) }, program };
  } catch (error) {
    if (error instanceof DynamicShapeError) return error.diagnostics[0];
    throw error;
  }
}

/** The evaluated program if there is one: where only its shapes are dynamic, the VM runs it as one segment. */
async function flatten(
  module: Module,
  { executor }: CompileOptions,
): Promise<{ module: Module; obstacle?: Diagnostic }> {
  if (executor === "vm") return { module };
  const evaluated = await evaluateStatically(module, { patient: executor === "graph" });
  if ("obstacle" in evaluated) return { module, obstacle: evaluated.obstacle };
  return { module: { ...module, functions: new Map([["main", evaluated.fn]]) } };
}

function refuseGraph(obstacle: Diagnostic): never {
  fail(`the graph executor cannot run this program: ${obstacle.message}`, obstacle.span);
}

async function generate(optimised: Module, options: CompileOptions, specs: SpecWriter, target: Target): Promise<Code> {
  const { weights = "float32" } = options;
  const externals = externalsIn(optimised);
  // The VM lets the host stand in for any external function, so it gets them as they are.
  const executor = options.executor !== "graph" && !externals.every(isSeparable) ? "vm" : options.executor;
  const settings = { ...target, fuse: options.optLevel !== 0, relaxedSimd: options.relaxedSimd };
  let { module, obstacle } = await flatten(optimised, { executor: externals.length ? "vm" : executor });
  if (obstacle && executor === "graph") refuseGraph(obstacle);
  if (weights !== "float32") module = await shrinkWeights(module, weights, options.onWeights);
  if (!obstacle && executor !== "vm") {
    const fns = externals.length
      ? await splitAtExternals(module, executor === "graph")
      : [functionNamed(module, "main")];
    const planned = Array.isArray(fns) ? await planGraph(fns, settings) : fns;
    if ("program" in planned) return planned;
    if (executor === "graph") refuseGraph(planned);
  }
  return compileForVm(externals.length ? withDirectCalls(module) : module, specs, settings);
}

function checkChoice(name: string, value: string | undefined, choices: readonly string[]): void {
  if (value !== undefined && !choices.includes(value))
    fail(`${name} must be one of ${choices.join(", ")}, not ${value}`);
}

async function artifactOf(source: Module, options: CompileOptions, target: Target): Promise<Artifact> {
  demandModule(source, "compile");
  warnUnknownOptions("compile", options, ["optLevel", "executor", "params", "weights", "onWeights", "relaxedSimd"]);
  if (typeof (options.relaxedSimd ?? false) !== "boolean")
    fail(`relaxedSimd must be true or false, not ${options.relaxedSimd}`);
  checkChoice("executor", options.executor, ["auto", "graph", "vm"]);
  checkChoice("weights", options.weights, WEIGHT_FORMATS);
  // The backend fuses for itself, and further than FuseOps may.
  const passes = passesForLevel(options.optLevel ?? 3, { fuse: false });
  const bound = bindAndName(source, options.params);
  const module = extractFunction(bound.module);
  demandData(module);
  const specs = new SpecWriter();
  const code = await generate(await transform(module, passes), options, specs, target);
  return {
    signature: describeFunction(functionNamed(module, "main"), bound.names, specs),
    ...code,
    parameters: countParameters(module),
  };
}

export function compileArtifact(source: Module, options: CompileOptions = {}, target: Target = {}): Promise<Artifact> {
  return during("compile", () => artifactOf(source, options, target));
}

export function compileToBytes(module: Module, options: CompileOptions, target: Target): Promise<Uint8Array> {
  return during("compile", async () => writeArtifact(await compileArtifact(module, options, target)));
}

export function compile(module: Module, options: CompileOptions = {}): Promise<Uint8Array> {
  return compileToBytes(module, options, {});
}
