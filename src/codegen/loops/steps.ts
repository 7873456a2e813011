// Writes the steps that update a tensor or call kernels. Each gives the number of tasks into which it divides.

import type { Int } from "../../algebra/int.js";
import * as I from "../../algebra/int.js";
import { unordered } from "../plan/layout.js";
import type { BlockKernel, KernelCalls, RangePlace } from "../stages/block-kernel.js";
import { asStage, type Definition, type Element, type Stage, variablesFor } from "../stages/stage.js";
import { memoryArgument, OP } from "../wasm/encoding.js";
import type { Scope } from "../wasm/writer.js";
import { store } from "./access.js";
import { destination, type Fill, writeElement } from "./fill.js";
import { matchFinish } from "./finish.js";
import { writeLoop, writeLoops, writeTasks } from "./loops.js";
import { suitsLanes } from "./shape.js";
import type { StepWriter } from "./step-writer.js";

export function writeUpdate(step: StepWriter, stage: Stage, update: Definition & { kind: "update" }): Int {
  const variables = variablesFor(update.domain);
  const vectorise =
    update.independentLastAxis &&
    suitsLanes(step.layout, [update.write(variables, stage).value], variables.at(-1) ?? 0);
  const axes = update.domain.map((extent) => ({ extent }));
  writeLoops(step, step.code.root, axes, vectorise, (scope, index) => {
    step.changing = { stage, scope };
    const { at, value } = update.write(index, stage);
    const lanes = step.terms.write(value);
    store(step, scope, stage.dtype, step.addressOf({ source: stage, index: at }), lanes);
  });
  return I.min(1, I.product(stage.shape));
}

function callsIn(step: StepWriter, scope: Scope, scratch: Int, range: RangePlace): KernelCalls {
  return {
    scratch,
    ...range,
    address: (source, index = source.shape.map(() => 0)) => step.addressOf({ source, index }),
    strides: (operand) => step.layout.placeOf(asStage(operand)).strides,
    call: (name, ...args) => scope.add(...args.map((arg) => step.ints.write(arg)), step.code.call(name)),
    table: (address, count, entry) =>
      writeLoop(step, scope, { extent: count }, (inner, position) => {
        inner.add(step.ints.write(I.add(address, I.mul(position, 4))), step.ints.write(entry(position)));
        inner.add([OP.store], memoryArgument(0));
      }),
  };
}

export function writeCall(step: StepWriter, call: Definition & { kind: "call" }): Int {
  const { name, inputs, outputs, integers, work } = call;
  return writeTasks(step, work ? [work.tasks] : [], (scope, task, range) => {
    const calls = callsIn(step, scope, 0, range);
    calls.call(name, ...[...inputs, ...outputs].map((stage) => calls.address(stage)), ...integers, ...task);
  });
}

/** Each task runs the kernel on one block, then `fill` on the block's elements. */
export function writeBlocks(step: StepWriter, producer: Stage, kernel: BlockKernel, fill: Fill): Int {
  const scratch = step.scratch(kernel.scratchBytes);
  const ordered = fill.order.map((axis) => fill.extents[axis]);
  const indexAt = (position: readonly Int[]) =>
    unordered(I.unravel(I.ravel(position, producer.shape), ordered), fill.order);
  const variables = variablesFor(producer.shape);
  const vectorise = suitsLanes(step.layout, [fill.element(indexAt(variables))], variables.at(-1) ?? 0);
  const element: Element = (position) => fill.element(indexAt(position));
  const finish = kernel.finishes
    ? matchFinish(step, producer, element, (position) => destination(fill, indexAt(position)))
    : undefined;
  return writeTasks(step, kernel.grid, (scope, task, range) => {
    const block = kernel.write({ ...callsIn(step, scope, scratch, range), finish }, task);
    if (finish) return;
    const axes = producer.shape.map((extent, axis) => ({ extent, start: block.start[axis], end: block.end[axis] }));
    writeLoops(step, scope, axes, vectorise, (inner, position) => {
      const within = position.map((value, axis) => I.sub(value, block.start[axis]));
      step.tile = {
        stage: producer,
        scope,
        address: I.add(block.address, I.mul(4, I.offsetOf(within, block.strides))),
      };
      writeElement(step, inner, fill, indexAt(position));
    });
  });
}
