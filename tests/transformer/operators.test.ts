// nn.attention, nn.rotary_embedding and nn.rms_norm: values, expansions, gradients and refusals.

import { describe, expect, test } from "vitest";
import { numbersOf } from "../../src/base/dtype.js";
import { inferTypes, parse, print, structuralEqual } from "../../src/index.js";
import { mapBodies } from "../../src/ir/rewrite.js";
import { op } from "../../src/ops/registry.js";
import { checkGradient } from "../support/gradient.js";
import { expectClose, mainOf, random, run, tensor } from "../support/run.js";
import * as reference from "./reference.js";

function callOf(name, inputs, attrs = {}) {
  const args = inputs.map((_, index) => `%${String.fromCharCode(97 + index)}`);
  return `${name}(${[...args, ...Object.entries(attrs).map((entry) => entry.join("="))].join(", ")})`;
}

/** The call and its expansion, each with static and with run-time sizes. */
async function checkEveryWay(body, inputs, expected) {
  for (const dynamic of [false, true]) {
    const module = inferTypes(parse(mainOf(body, inputs, dynamic)));
    expect(structuralEqual(parse(print(module)), module)).toBe(true);
    const expanded = mapBodies(module, (call) => call.op.expand({ args: call.args, result: call, op }, call.attrs));
    for (const program of [module, expanded]) expectClose(await run(program, inputs, { optLevel: 0 }), expected);
  }
}

function layer(dtype, [batch, heads, groups, queries, keys, channels, width = channels], mask = [], offset = [0]) {
  return [
    random(dtype, [batch, heads, queries, channels], 1, -2, 2),
    random(dtype, [batch, groups, keys, channels], 2, -2, 2),
    random(dtype, [batch, groups, keys, width], 3),
    random(dtype, mask, 4),
    tensor("int32", offset.length > 1 ? [offset.length] : [], offset),
  ];
}

/** Puts `value` in the mask where `hidden(row, key)`, with the rows of all batches counted through. */
function hiding(inputs, value, hidden) {
  const { dtype, shape } = inputs[3];
  const keys = shape.at(-1);
  const values = numbersOf(inputs[3]).map((x, at) => (hidden(Math.floor(at / keys), at % keys) ? value : x));
  return inputs.with(3, tensor(dtype, shape, values));
}

describe("nn.attention", () => {
  const LOWEST = -3.4028234e38;
  const causal = (rows, past) => (row, key) => key > past + (row % rows);

  test.each([
    ["plain", [2, 2, 2, 5, 7, 4], {}, [], [0]],
    ["grouped and windowed", [2, 4, 2, 3, 9, 4, 6], { left_window: 3, right_window: 0 }, [2, 1, 1, 9], [6, -1]],
    ["capped", [1, 3, 1, 4, 4, 2], { softcap: 1.5, scale: 0.9 }, [3, 4, 4], [0]],
  ])("%s, with its expansion and its gradients", async (_, sizes, attrs, mask, offset) => {
    const inputs = layer("float64", sizes, mask, offset);
    const body = callOf("nn.attention", inputs, attrs);
    await checkEveryWay(body, inputs, reference.attention(inputs, attrs));
    await checkGradient(body, inputs, { dynamic: mask.length === 4 });
  });

  const left = (row, key) => key < 70 || key > (row % 90) + 50;
  test.each([
    ["an encoder", layer("float32", [2, 2, 2, 131, 131, 16]), {}],
    ["odd channels", layer("float32", [1, 2, 2, 21, 70, 7, 5], [21, 70]), { scale: 0.3 }],
    ["odd channels for one query", layer("float32", [1, 2, 1, 1, 71, 7, 5], [71]), {}],
    ["a prompt", layer("float32", [1, 6, 2, 70, 140, 8], [], [70]), { right_window: 0 }],
    ["a window", layer("float32", [2, 2, 1, 50, 150, 8], [], [100, -9]), { left_window: 66, right_window: 3 }],
    ...[1, 2, 3, 4, 5, 8].map((heads) => [
      `a token for ${heads} heads`,
      layer("float32", [2, 2 * heads, 2, 1, 131, 16, 8], [2, 2 * heads, 1, 131], [130, 64]),
      { right_window: 0, left_window: 99 },
    ]),
    ["a token for heads longer than the unrolled loop", layer("float32", [1, 8, 2, 1, 67, 136], [], [66]), {}],
    ["a token after several stretches of keys", layer("float32", [1, 2, 1, 1, 2051, 8], [2051]), {}],
    ["a few tokens", layer("float32", [1, 4, 2, 3, 67, 8], [], [64]), { right_window: 0, softcap: 2 }],
    ["a cap", layer("float32", [1, 2, 2, 19, 67, 8], [2, 1, 67]), { softcap: 2 }],
    ["a mask of one column", layer("float32", [1, 2, 2, 19, 67, 8], [19, 1]), {}],
    ["a causal tensor", hiding(layer("float32", [2, 2, 1, 90, 140, 8], [2, 1, 90, 140]), LOWEST, causal(90, 50)), {}],
    ["rows of the lowest number", hiding(layer("float32", [1, 2, 1, 90, 140, 8], [90, 140]), LOWEST, left), {}],
    ["hidden rows", hiding(layer("float32", [1, 2, 1, 90, 140, 8], [90, 140]), -Infinity, left), {}],
    [
      "hidden rows as NaN",
      hiding(layer("float32", [1, 1, 1, 25, 80, 8], [25, 80]), -Infinity, left),
      { zero_hidden: 0 },
    ],
    ["holes", hiding(layer("float32", [1, 1, 1, 11, 200, 8], [11, 200]), -Infinity, (_, key) => key % 150 > 3), {}],
    [
      "a NaN in the mask",
      hiding(layer("float32", [1, 1, 1, 9, 9, 8], [9, 9]), NaN, (row, key) => row + key === 16),
      {},
    ],
    ["no keys", layer("float32", [1, 2, 2, 9, 0, 8]), {}],
    [
      "one key for every batch",
      [layer("float32", [3, 2, 2, 9, 9, 8])[0], ...layer("float32", [1, 2, 2, 9, 9, 8]).slice(1)],
      {},
    ],
    ["float16", layer("float16", [1, 4, 2, 20, 70, 12], [20, 70], [50]), { right_window: 0 }],
    ["a float16 token", layer("float16", [1, 4, 2, 1, 70, 10]), {}],
  ])("%s", async (_, inputs, attrs) => {
    const expected = reference.attention(inputs, attrs);
    const fixed = mainOf(callOf("nn.attention", inputs, attrs), inputs);
    // Batches and lengths are known only at run time, as in a model.
    const dynamic = fixed.replace(/Tensor\[\(\d+, (\d+), \d+, (\d+)\)/g, (type, heads, last, at) =>
      at < fixed.indexOf("%d") ? `Tensor[(?, ${heads}, ?, ${last})` : type.replace(/\d+/g, "?"),
    );
    for (const text of [fixed, dynamic])
      expectClose(await run(text, inputs), expected, expected.dtype === "float16" ? 1e-3 : 1e-5);
  });

  test.each([
    [layer("float32", [1, 3, 2, 2, 2, 4]), {}, "the key's heads must divide the query's"],
    [layer("float32", [1, 2, 2, 2, 3, 4], [2]), {}, "the mask"],
    [layer("float32", [1, 2, 2, 2, 3, 4]), { left_window: -1 }, "left_window must be from 0"],
  ])("refuses what does not fit", (inputs, attrs, message) => {
    expect(() => inferTypes(parse(mainOf(callOf("nn.attention", inputs, attrs), inputs)))).toThrow(message);
  });
});

test.each([
  [{}, 6],
  [{ interleaved: 1 }, 6],
  [{ channels: 8, per_channel: 1 }, 8],
  [{ channels: 4, interleaved: 1, per_channel: 1 }, 4],
])("nn.rotary_embedding with %o", async (attrs, entries) => {
  const inputs = [
    [2, 2, 3, 12],
    [2, 1, 3, entries],
    [3, entries],
  ].map((shape, seed) => random("float64", shape, seed));
  const body = callOf("nn.rotary_embedding", inputs, attrs);
  await checkEveryWay(body, inputs, reference.rotary(inputs, attrs));
  await checkGradient(body, inputs, { dynamic: "channels" in attrs });
});

test("nn.rms_norm", async () => {
  const inputs = [random("float64", [2, 3, 9]), random("float64", [9], 2)];
  await checkEveryWay("nn.rms_norm(%a, %b, epsilon=0.1)", inputs, reference.rmsNorm(inputs, 0.1));
  await checkGradient("nn.rms_norm(%a, %b, axis=1)", [inputs[0], random("float64", [3])], { dynamic: true });
  // These squares are past the largest float16.
  const large = [random("float16", [2, 9], 1, -900, 900), random("float16", [9], 2)];
  expectClose(await run(mainOf("nn.rms_norm(%a, %b)", large), large), reference.rmsNorm(large, 1e-5), 1e-3);
});
