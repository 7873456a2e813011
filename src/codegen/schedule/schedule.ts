// Turns a segment's stages into a list of steps, in order, and writes their code.

import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { type Atom, highOf, soleAtom } from "../../algebra/polynomial.js";
import { nameOf } from "../../algebra/sizes.js";
import { fail } from "../../base/diagnostics.js";
import { elementCount, tensorBytes } from "../../base/dtype.js";
import { MAX_TENSOR_BYTES } from "../../base/limits.js";
import type { Action, InputPort, Size, Step } from "../../formats/artifact/program.js";
import { flattenMessage } from "../../ir/type-rule.js";
import { type Fill, writeFill } from "../loops/fill.js";
import { continuesRows, startsRows, writeRows } from "../loops/rows.js";
import { Sketch } from "../loops/sketch.js";
import type { StepArgument, StepWriter } from "../loops/step-writer.js";
import { writeBlocks, writeCall, writeUpdate } from "../loops/steps.js";
import { assumeNoStretching } from "../plan/broadcasts.js";
import { type Epilogue, findEpilogues } from "../plan/epilogue.js";
import { estimateBytes, type Fusion, type FusionOptions, fuse, type Nest, sampleOf } from "../plan/fuse.js";
import { type Buffer, Layout, logicalOrder, type Storage } from "../plan/layout.js";
import type { Words } from "../plan/words.js";
import type { SizeEvent } from "../stages/graph.js";
import { Stage, variablesFor } from "../stages/stage.js";
import { estimateCount } from "../stages/terms.js";
import type { Linker } from "../wasm/linker.js";
import { bytesMoved, describeStep, operationsOf } from "./cost.js";
import { type GrowingSegment, orderWithOuter } from "./growth.js";
import { type DraftHostCall, draftHostCall } from "./host-call.js";
import { type Templates, type Written, writeStep } from "./templates.js";

/** A step whose record has no address yet. */
export interface DraftStep extends Omit<Step, "record"> {
  readonly arguments: readonly StepArgument[];
  readonly scratchBytes: number;
}

export type DraftAction =
  | DraftStep
  | DraftHostCall
  | Extract<Action, { kind: "define" | "check" | "allocate" | "extend" }>
  /** Copies an int32 from a buffer to a word. */
  | { readonly kind: "read"; readonly word: number; readonly buffer: Buffer; readonly offset: Size };

/** The steps that compute one constant buffer. */
export interface EarlyJob {
  readonly buffer: Buffer;
  readonly steps: readonly DraftStep[];
}

export interface DraftSegment {
  readonly inputs: readonly (Omit<InputPort, "at"> & { readonly buffer: Buffer })[];
  readonly outputs: readonly (Pick<InputPort, "dtype" | "outer"> & {
    readonly shape: readonly Size[];
    readonly buffer: Buffer;
  })[];
  readonly actions: readonly DraftAction[];
  readonly early: readonly EarlyJob[];
}

export interface Workshop extends FusionOptions {
  readonly planned: boolean;
  readonly words: Words;
  readonly linker: Linker;
  /** For the steps that run while compiling. */
  readonly bakery: Linker;
  readonly templates: Templates;
}

interface Pass {
  readonly nest: Nest;
  readonly fill: Fill;
}

/** A constant stage that outgrows its data by more than this is stored small and expanded at load. */
const growsTooMuch = (bytes: number, behind: number): boolean => bytes > 1.25 * behind + 256;

/** A scale or the like, which differs from layer to layer. Read from memory, it lets them share their code. */
function isTuned({ definition }: Stage): boolean {
  const data = definition.kind === "constant" && elementCount(definition.tensor.shape) === 1 && definition.tensor.data;
  return data instanceof Float32Array && Number.isFinite(data[0]) && !Number.isInteger(256 * data[0]);
}

class Scheduler {
  private readonly layout = new Layout();
  private readonly actions: DraftAction[] = [];
  private readonly early: EarlyJob[] = [];
  /** Fills that will run row by row in one step, once it is clear that no more follow. */
  private rowwise: Pass[] = [];
  /** The sizes in bytes that are known to be within the limit. */
  private readonly checked = new Set<Size>();
  private readonly fusion: Fusion;
  private readonly epilogues: Map<Nest, Epilogue>;

  constructor(
    private readonly segment: GrowingSegment,
    private readonly shop: Workshop,
  ) {
    this.fusion = fuse(segment, shop);
    this.epilogues = findEpilogues(this.fusion, shop.fuse);
  }

  run(): DraftSegment {
    const { words } = this.shop;
    const inputs = this.segment.inputs.map((stage) => {
      const shape = stage.shape.map((size) =>
        typeof size === "number" ? size : { word: words.define(soleAtom(size) as Atom) },
      );
      const outer = this.segment.outers?.get(stage) || undefined;
      return { dtype: stage.dtype, shape, outer, buffer: this.allocate(stage, "input", orderWithOuter(shape, outer)) };
    });
    const fused = new Set([...this.epilogues.values()].map(({ producer }) => producer));
    for (const event of this.segment.graph.events) {
      if (!(event instanceof Stage)) this.addSizeEvent(event);
      else if ((this.fusion.roots.has(event) && !fused.has(event)) || isTuned(event))
        this.addStage(event, this.fusion.roots.get(event) ?? []);
    }
    this.endRows();
    const outputs = this.segment.outputs.map((stage) => ({
      dtype: stage.dtype,
      shape: stage.shape.map((size) => words.size(size)),
      outer: this.segment.outers?.get(stage) || undefined,
      buffer: this.layout.placeOf(stage).buffer,
    }));
    return { inputs, outputs, actions: this.actions, early: this.early };
  }

  private addSizeEvent(event: SizeEvent): void {
    const { words } = this.shop;
    if (event.kind === "define") {
      this.actions.push({
        kind: "define",
        value: words.size(event.value),
        word: words.define(soleAtom(event.symbol) as Atom),
      });
    } else if (event.kind === "check") {
      const message = flattenMessage(event.message).flatMap((part): (string | Size)[] => {
        if (typeof part === "string") return [part];
        return nameOf(part) ? [`${nameOf(part)}=`, words.size(part)] : [words.size(part)];
      });
      this.actions.push({ kind: "check", test: words.size(event.test), message, span: event.span });
    } else {
      this.endRows();
      const { buffer, offset } = this.layout.placeOf(event.source);
      for (const [position, symbol] of event.symbols.entries()) {
        const atom = soleAtom(symbol);
        if (atom)
          this.actions.push({
            kind: "read",
            word: words.define(atom),
            buffer,
            offset: words.size(I.mul(4, I.add(offset, position))),
          });
      }
    }
  }

  private allocate(stage: Stage, storage: Storage, order?: readonly number[]): Buffer {
    const { buffer } = this.layout.allocate(stage, storage, order);
    const { words, planned } = this.shop;
    const { span } = stage.origin;
    const tooLarge = (bytes: string | Size) => [
      "a tensor needs ",
      bytes,
      ` bytes, and the limit is ${MAX_TENSOR_BYTES}`,
    ];
    if (typeof buffer.bytes === "number" && buffer.bytes > MAX_TENSOR_BYTES)
      fail(tooLarge(String(buffer.bytes)).join(""), span);
    const isPort = storage === "input" || storage === "output";
    if (planned || !(isPort || typeof buffer.bytes !== "number")) return buffer;
    buffer.word = words.take();
    if (storage === "input") return buffer;
    const bytes = words.size(buffer.bytes);
    if (highOf(buffer.bytes) > MAX_TENSOR_BYTES && !this.checked.has(bytes)) {
      this.checked.add(bytes);
      this.actions.push({ kind: "check", test: ["less", bytes, MAX_TENSOR_BYTES + 1], message: tooLarge(bytes), span });
    }
    const growth = this.segment.growths?.get(stage);
    if (growth) {
      const from = this.layout.placeOf(this.segment.inputs[growth.input]).buffer.word as number;
      this.actions.push({ kind: "extend", word: buffer.word, from, kept: words.size(growth.keptBytes), bytes, span });
    } else this.actions.push({ kind: "allocate", word: buffer.word, bytes, span });
    return buffer;
  }

  private storageOf(stage: Stage, nests: readonly Nest[]): Storage {
    const behind = this.fusion.early.get(stage);
    if (behind === undefined)
      return stage.demand === "output" || this.segment.growths?.has(stage) ? "output" : "temporary";
    const sources = nests.flatMap((nest) => [...nest.reads].map((source) => this.layout.placeOf(source).buffer));
    const late = growsTooMuch(estimateBytes(stage), behind) || sources.some(({ storage }) => storage === "expanded");
    return late ? "expanded" : "baked";
  }

  private addStage(stage: Stage, nests: readonly Nest[]): void {
    const { definition } = stage;
    const whole = {
      extents: stage.shape,
      target: stage,
      corner: stage.shape.map(() => 0),
      order: logicalOrder(stage.shape),
    };
    if (["call", "blocks", "update"].includes(definition.kind)) this.endRows();
    switch (definition.kind) {
      case "input":
      case "written":
        return;
      case "constant":
        // Otherwise an unrolled loop would hold its elements, which no sketch shows.
        stage.loaded = isTuned(stage) || estimateCount(stage.shape) > 1;
        this.allocate(stage, "constant").data = tensorBytes(definition.tensor);
        return;
      case "call":
        for (const output of definition.outputs) this.allocate(output, "temporary");
        if (definition.host) this.actions.push(draftHostCall(stage, this.layout, this.shop.words));
        else this.addStep([stage], definition.work?.operations ?? 0, (step) => writeCall(step, definition));
        return;
      case "blocks":
        this.allocate(stage, "temporary");
        this.actions.push(...this.draftBlocks(stage, { ...whole, element: stage.at }, []));
        return;
      case "update": {
        const [initial, writes] = nests;
        this.allocate(stage, "temporary");
        if (stage.shape.includes(0)) return;
        this.actions.push(...this.draftFill(initial, { ...whole, element: initial.element }));
        if (writes.extents.includes(0)) return;
        this.addStep(writes.fused, operationsOf(writes), (step) => writeUpdate(step, stage, definition));
        return;
      }
      case "formula":
      case "concatenation":
        this.addFills(stage, nests, definition.kind === "concatenation" ? definition.axis : -1);
    }
  }

  /** The nests fill consecutive parts of the stage along `axis`. */
  private addFills(stage: Stage, nests: readonly Nest[], axis: number): void {
    const largest = nests.reduce((a, b) => (estimateCount(b.extents) > estimateCount(a.extents) ? b : a));
    const epilogue = this.epilogues.get(largest);
    if (stage.demand && axis < 0 && !epilogue && this.layout.tryAlias(stage, largest, this.shop.planned)) return;
    const growth = this.segment.growths?.get(stage);
    const free = !growth && (stage.demand === undefined || stage.demand === "stored");
    const order = free
      ? (epilogue?.order ?? this.layout.preferredOrder(largest))
      : orderWithOuter(stage.shape, growth?.axis);
    const storage = this.storageOf(stage, nests);
    const buffer = this.allocate(stage, storage, order);
    const steps: DraftStep[] = [];
    const isEarly = storage === "baked" || storage === "expanded";
    let position: Int = 0;
    for (const nest of nests) {
      const { extents, element } = nest;
      const corner = extents.map((_, index) => (index === axis ? position : 0));
      const fill = { extents, element, target: stage, corner, order };
      position = I.add(position, extents[axis] ?? 0);
      // What a growing tensor begins with is there already.
      if (extents.includes(0) || (growth && nest === nests[0])) continue;
      if (isEarly) steps.push(...this.draftFill(nest, fill, storage === "baked"));
      else this.addFill(nest, fill, this.shop.fuse && nests.length === 1 && !epilogue);
    }
    if (isEarly) this.early.push({ buffer, steps });
  }

  private addFill(nest: Nest, fill: Fill, mayShareRows: boolean): void {
    const fills = this.rowwise.map((pass) => pass.fill);
    const continues = mayShareRows && fills.length > 0 && continuesRows(this.layout, fills, fill);
    if (!continues) this.endRows();
    if (continues || (mayShareRows && startsRows(this.layout, sampleOf(nest)))) this.rowwise.push({ nest, fill });
    else this.actions.push(...this.draftFill(nest, fill));
  }

  private endRows(): void {
    const passes = this.rowwise;
    this.rowwise = [];
    if (passes.length) this.actions.push(...this.draftPasses(passes, this.shop.linker));
  }

  private draftFill(nest: Nest, fill: Fill, baked = false): DraftStep[] {
    const epilogue = this.epilogues.get(nest);
    if (epilogue) return this.draftBlocks(epilogue.producer, { ...fill, order: epilogue.order }, nest.fused);
    return this.draftPasses([{ nest, fill }], baked ? this.shop.bakery : this.shop.linker);
  }

  /** One fill, or several that go row by row. */
  private draftPasses(passes: readonly Pass[], linker: Linker): DraftStep[] {
    const { layout } = this;
    const sketch = new Sketch(layout);
    for (const { nest, fill } of passes) sketch.fill(fill, nest.variables, sampleOf(nest));
    const versions = this.shop.templates.versionsFor(linker, sketch, () => {
      const fills = passes.map(({ fill }) => fill);
      const operations = I.sum(passes.map(({ nest }) => operationsOf(nest)));
      const write = (step: StepWriter) => (fills.length > 1 ? writeRows(step, fills) : writeFill(step, fills[0]));
      const nests = passes.map(
        ({ nest, fill }) => [nest, fill.order.findLast((axis) => fill.extents[axis] !== 1)] as const,
      );
      const usual = this.shop.fuse ? assumeNoStretching(layout, nests) : undefined;
      if (!usual) return [writeStep(linker, layout, operations, write)];
      return [
        writeStep(linker, usual.layout, operations, write, usual.condition),
        writeStep(linker, layout, operations, write, I.not(usual.condition)),
      ];
    });
    const stages = passes.toReversed().flatMap(({ nest }) => nest.fused);
    return versions.map((version) => this.draft(stages, version));
  }

  private draftBlocks(producer: Stage, fill: Fill, fused: readonly Stage[]): DraftStep[] {
    if (producer.definition.kind !== "blocks") throw new Error("an epilogue follows something that is no kernel");
    const { kernel } = producer.definition;
    const { linker, templates } = this.shop;
    const variables = variablesFor(fill.extents);
    const sketch = new Sketch(this.layout).kernel(producer, kernel).fill(fill, variables, fill.element(variables));
    const versions = templates.versionsFor(linker, sketch, () => [
      writeStep(linker, this.layout, kernel.operations, (step) => writeBlocks(step, producer, kernel, fill)),
    ]);
    return versions.map((version) => ({ ...this.draft([...fused, producer], version), span: producer.origin.span }));
  }

  private addStep(stages: readonly Stage[], operations: Int, write: (step: StepWriter) => Int): void {
    this.actions.push(this.draft(stages, writeStep(this.shop.linker, this.layout, operations, write)));
  }

  /** `stages` are those that the step computes, last first. */
  private draft(stages: readonly Stage[], written: Written): DraftStep {
    const { words } = this.shop;
    const { entry, inputs, scratchBytes } = written;
    const define = (word: number, value: Size) => this.actions.push({ kind: "define", word, value });
    const runs = written.condition === 1 ? undefined : words.wordFor(written.condition, define);
    const whenRun = (value: Int): Size =>
      runs === undefined ? words.size(value) : ["select", ["load", "int32", runs], words.size(value), 0];
    return {
      kind: "step",
      entry,
      arguments: inputs.map((input) => ("buffer" in input ? input : { word: words.wordFor(input.size, define) })),
      tasks: whenRun(written.tasks),
      ...describeStep(stages, this.fusion.computing),
      operations: whenRun(written.operations),
      bytes: whenRun(bytesMoved(inputs)),
      scratchBytes,
    };
  }
}

export const schedule = (segment: GrowingSegment, shop: Workshop): DraftSegment => new Scheduler(segment, shop).run();
