// Attention on 16-bit integers, which serves queries that come from an integer product.

import { expect, test } from "vitest";
import { numbersOf } from "../../src/base/dtype.js";
import { compile, parse } from "../../src/index.js";
import { load } from "../../src/runtime/index.js";
import { expectClose, random, run, tensor } from "../support/run.js";
import * as reference from "./reference.js";

/** The product is of zeros, so the queries are `%q` itself. */
function program({ heads = 2, groups = 2, channels = 16, width = 8, dtype = "float32", attrs = {}, sums = "int32" }) {
  const settings = Object.entries(attrs).map(([name, value]) => `, ${name}=${value}`);
  const codes = sums === "int32" ? "%codes" : 'sin(cast(%codes, dtype="float32"))';
  return `def @main(
    %q: Tensor[(1, ${heads}, ?, ${channels}), ${dtype}],
    %k: Tensor[(1, ${groups}, ?, ${channels}), ${dtype}],
    %v: Tensor[(1, ${groups}, ?, ${width}), ${dtype}],
    %mask: Tensor[(1, 1, ?, ?), ${dtype}],
    %offset: Tensor[(1), int32],
    %codes: Tensor[(${channels}, ${channels}), int8]
  ) {
    %product = nn.dense(strided_slice(${codes}, begin=[0], end=[1]), ${codes}, out_dtype="${sums}");
    nn.attention(add(%q, cast(%product, dtype="${dtype}")), %k, %v, %mask, %offset${settings.join("")})
  }`;
}

function inputsOf({ heads = 2, groups = 2, channels = 16, width = 8, dtype = "float32" }, queries, keys) {
  return [
    random(dtype, [1, heads, queries, channels], 1, -2, 2),
    random(dtype, [1, groups, keys, channels], 2, -2, 2),
    random(dtype, [1, groups, keys, width], 3),
    random(dtype, [1, 1, queries, keys], 4),
    tensor("int32", [1], [keys - queries]),
    tensor("int8", [channels, channels], new Array(channels * channels).fill(0)),
  ];
}

/** The root mean square of the error, as a share of that of the right values. */
function errorOf(result, inputs) {
  const [got, right] = [result, reference.attention(inputs)].map(numbersOf);
  return Math.hypot(...got.map((value, at) => value - right[at])) / Math.hypot(...right);
}

test.each([
  {},
  { heads: 6, groups: 2, attrs: { right_window: 0 } },
  { heads: 10, groups: 2, attrs: { left_window: 37, right_window: 2 } },
  { heads: 1, groups: 1, channels: 12, width: 21, attrs: { softcap: 2 } },
  { heads: 1, groups: 1, channels: 256, width: 256 },
  { dtype: "float16", channels: 24 },
])("it agrees with the plain sums (%#)", async (layer) => {
  const model = await load(await compile(parse(program(layer))));
  for (const [queries, keys] of layer.channels > 100
    ? [[9, 97]]
    : [
        [8, 96],
        [27, 131],
        [1, 100],
      ]) {
    const inputs = inputsOf(layer, queries, keys);
    expectClose(model.run(inputs), reference.attention(inputs, layer.attrs), layer.dtype ? 2e-3 : 5e-4);
  }
  model.dispose();
});

test("it rounds only after an integer product, above -O0 and from 96 keys on", async () => {
  const [long, short] = [96, 95].map((keys) => inputsOf({}, 16, keys));
  const rounded = errorOf(await run(program({}), long), long);
  expect(rounded).toBeGreaterThan(1e-5);
  expect(rounded).toBeLessThan(2e-4);
  expect(errorOf(await run(program({}), short), short)).toBeLessThan(1e-6);
  expect(errorOf(await run(program({}), long, { optLevel: 0 }), long)).toBeLessThan(1e-6);
  expect(errorOf(await run(program({ sums: "float32" }), long), long)).toBeLessThan(1e-6);
});

test("rows that are too long for it are not rounded", async () => {
  const layer = { heads: 1, groups: 1, width: 264 };
  const inputs = inputsOf(layer, 8, 96);
  expect(errorOf(await run(program(layer), inputs), inputs)).toBeLessThan(1e-6);
});

test.each([1, -1e-15, 1e15, 0])(
  "sums of integers that are all at their limit do not wrap around (%d)",
  async (size) => {
    const layer = { heads: 1, groups: 1, channels: 256 };
    const inputs = inputsOf(layer, 8, 128);
    inputs[0].data.fill(size);
    // Half of the keys score higher than the others, and their values tell which did.
    inputs[1].data.fill(0.1 / (size || 1), 0, 64 * 256);
    inputs[2].data.fill(3, 0, 64 * 8);
    inputs[3].data.fill(0);
    expectClose(await run(program(layer), inputs), reference.attention(inputs), 5e-4);
  },
);

test("values of any size keep their precision beside each other", async () => {
  const layer = { heads: 1, groups: 1, attrs: { left_window: 0, right_window: 0 } };
  const inputs = inputsOf(layer, 100, 100);
  const sizeAt = (at) => 10 ** (4 * ((at >> 3) % 9) - 16);
  const right = inputs[2].data.slice();
  inputs[2].data.set(right.map((value, at) => value * sizeAt(at)));
  const result = await run(program(layer), inputs);
  expectClose({ ...result, data: result.data.map((value, at) => value / sizeAt(at)) }, right, 1e-4);
});

test("a later position changes no bit of an earlier one, and a NaN reaches those that see it", async () => {
  const layer = { heads: 1, groups: 1, attrs: { right_window: 0 } };
  const model = await load(await compile(parse(program(layer))));
  const inputs = inputsOf(layer, 100, 100);
  const seen = 83;
  const before = model.run(inputs).data.slice(0, 8 * seen);
  inputs[1].data[16 * seen] = Number.NaN;
  inputs[2].data.fill(1e20, 8 * seen);
  const after = model.run(inputs).data;
  expect(after.slice(0, 8 * seen)).toEqual(before);
  expect(after.slice(8 * seen).every(Number.isNaN)).toBe(true);
  model.dispose();
});

test("threads give the same bits", async () => {
  const layer = { heads: 4, groups: 4 };
  const artifact = await compile(parse(program(layer)));
  const inputs = inputsOf(layer, 201, 201);
  const [alone, shared] = [await load(artifact), await load(artifact, { threads: 3 })];
  expect(shared.threads).toBe(3);
  expect(shared.run(inputs)).toEqual(alone.run(inputs));
  for (const model of [alone, shared]) model.dispose();
});
