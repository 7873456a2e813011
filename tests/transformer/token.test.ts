// One token's attention on keys and values that lie as in a cache, where a call of the kernel serves several groups.

import { expect, test } from "vitest";
import { compile, parse } from "../../src/index.js";
import { load } from "../../src/runtime/index.js";
import { evaluate, expectClose, random, run, tensor } from "../support/run.js";
import * as reference from "./reference.js";

const swapped = (name) => `transpose(${name}, axes=[0, 2, 1, 3])`;

function program({ heads, groups, channels = 16, width = 8, maskHeads = 1, attrs = {} }) {
  const settings = Object.entries(attrs).map(([name, value]) => `, ${name}=${value}`);
  return `def @main(
    %q: Tensor[(?, ${heads}, ?, ${channels}), float32],
    %k: Tensor[(?, ?, ${groups}, ${channels}), float32],
    %v: Tensor[(?, ?, ${groups}, ${width}), float32],
    %mask: Tensor[(?, ${maskHeads}, 1, ?), float32],
    %offset: Tensor[(?), int32]
  ) { nn.attention(%q, ${swapped("%k")}, ${swapped("%v")}, %mask, %offset${settings.join("")}) }`;
}

function inputsOf({ heads, groups, channels = 16, width = 8, maskHeads = 1 }, keys, queries = 1) {
  const mask = random("float32", [2, maskHeads, 1, keys], 4);
  // Each row hides a start of its own.
  for (let row = 0; row < 2 * maskHeads; row++) mask.data.fill(-Infinity, row * keys, row * keys + ((3 * row) % keys));
  return [
    random("float32", [2, heads, queries, channels], 1, -2, 2),
    random("float32", [2, keys, groups, channels], 2, -2, 2),
    random("float32", [2, keys, groups, width], 3),
    mask,
    tensor("int32", [2], [keys - queries, keys >> 1]),
  ];
}

async function expected([query, key, value, ...rest], attrs) {
  const byHead = await Promise.all([key, value].map((rows) => evaluate(swapped("%a"), [rows])));
  return reference.attention([query, ...byHead, ...rest], attrs);
}

test.each([
  { heads: 5, groups: 5 },
  { heads: 4, groups: 2, attrs: { left_window: 20, right_window: 0 } },
  { heads: 9, groups: 3, channels: 72, width: 136 },
  { heads: 8, groups: 2, channels: 24, attrs: { softcap: 2 } },
  { heads: 14, groups: 2 },
  { heads: 18, groups: 3 },
  { heads: 6, groups: 1 },
  { heads: 6, groups: 3, maskHeads: 6, channels: 96 },
  { heads: 6, groups: 3, channels: 12, width: 5 },
])("$heads heads on $groups (%#)", async (layer) => {
  const model = await load(await compile(parse(program(layer))));
  for (const [keys, queries] of [[1], [2], [67], [9, 2]]) {
    const inputs = inputsOf(layer, keys, queries);
    expectClose(model.run(inputs), await expected(inputs, layer.attrs));
  }
  model.dispose();
});

test("the number of groups may be known only at run time", async () => {
  const model = await load(await compile(parse(program({ heads: 6, groups: "?" }))));
  for (const groups of [1, 2, 6]) {
    const inputs = inputsOf({ heads: 6, groups }, 21);
    expectClose(model.run(inputs), await expected(inputs));
  }
  model.dispose();
});

test.each([1, 32])("threads give the same bits, with masks for %i heads", async (maskHeads) => {
  const layer = { heads: 32, groups: 4, channels: 8, maskHeads };
  const artifact = await compile(parse(program(layer)));
  const inputs = inputsOf(layer, 1101);
  const [alone, shared] = [await load(artifact), await load(artifact, { threads: 3 })];
  const result = alone.run(inputs);
  expectClose(result, await expected(inputs));
  expect(shared.threads).toBe(3);
  expect(shared.run(inputs)).toEqual(result);
  for (const model of [alone, shared]) model.dispose();
});

test("an infinity in the last of an odd number of values stays one", async () => {
  const layer = { heads: 2, groups: 2 };
  const inputs = inputsOf(layer, 7);
  inputs[2].data[6 * 16] = Infinity;
  const result = await run(program(layer), inputs);
  expect(result.data[0]).toBe(Infinity);
  expectClose(result, await expected(inputs));
});

test("every float16 value comes through one key unchanged", async () => {
  // Off by three, so that normal numbers share a vector with each other kind.
  const data = Uint16Array.from({ length: 2 ** 16 }, (_, at) => at + 3);
  const values = { dtype: "float16", shape: [1, 128, 1, 512], data };
  const inputs = [random("float16", [1, 128, 1, 8]), values, tensor("float16", [], [0])];
  expectClose(await evaluate("nn.attention(%a, %a, %b, %c, 0)", inputs), values, 0);
});

test.each([
  [0, 8],
  [8, 0],
])("%i channels and a width of %i", async (channels, width) => {
  const layer = { heads: 2, groups: 2, channels, width, attrs: { scale: 1 } };
  const inputs = inputsOf(layer, 5);
  expectClose(await run(program(layer), inputs), await expected(inputs, layer.attrs));
});
