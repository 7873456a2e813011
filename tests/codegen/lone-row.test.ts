// A product of one row, whose tasks multiply ahead for those that follow them on the same thread.

import { describe, expect, test } from "vitest";
import { numbersOf } from "../../src/base/dtype.js";
import { compile, parse } from "../../src/index.js";
import { load } from "../../src/runtime/index.js";
import { blockWeight } from "../support/blocks.js";
import { evaluate, mainOf, random, run, tensor } from "../support/run.js";

const SIZE = 64;
/** More columns than two sweeps hold, with and without a last block that is not whole. */
const WIDTHS = [8288, 8275];

const blocks =
  (bits, options = {}) =>
  (units, size = SIZE) => {
    const { parts, attrs } = blockWeight({ units, size, bits, blockSize: 32, zeros: "float" });
    return { product: `qnn.block_dense(%a, %b, %c, %d, units=${units}, ${attrs})`, parts, options };
  };

const FORMS = {
  float32: (units) => ({ product: "nn.dense(%a, %b)", parts: [random("float32", [units, SIZE], 2)] }),
  float16: (units) => ({
    product: 'nn.dense(%a, cast(%b, dtype="float32"))',
    parts: [random("float16", [units, SIZE], 2)],
  }),
  integers: (units, size = SIZE) => ({
    product: 'cast(qnn.dense(qnn.quantize(%a, 0.01f, 3, out_dtype="int8"), %b, 3, %c, 1f, 1f), dtype="float32")',
    parts: [random("int8", [units, size], 2, -128, 128), random("int32", [units], 3, -9, 9)],
  }),
  "2-bit blocks": blocks(2),
  "4-bit blocks": blocks(4),
  "relaxed 4-bit blocks": blocks(4, { relaxedSimd: true }),
  "8-bit blocks": blocks(8),
};

/** Four rows fill a tile, which shares none of the lone row's code. */
async function expectAloneAsInTile(body, data, constants, options = {}) {
  const size = data.shape.at(-1);
  const params = Object.fromEntries(constants.map((value, at) => [String.fromCharCode(98 + at), value]));
  const text = mainOf(body, [data, ...constants]).replace(`4, ${size})`, `?, ${size})`);
  const artifact = await compile(parse(text), { params, ...options });
  const topRows = ({ shape, data }) => {
    const width = shape.at(-1);
    return tensor(
      "float32",
      shape.with(-2, 1),
      [...data].filter((_, at) => at % (4 * width) < width),
    );
  };
  for (const threads of [1, 3]) {
    const model = await load(artifact, { threads });
    // A model's first two runs read one stream, and its third four.
    const alone = [0, 1, 2].map(() => model.run([topRows(data)]));
    expect(alone).toEqual(new Array(3).fill(topRows(model.run([data]))));
    model.dispose();
  }
}

describe.each(WIDTHS)("a row alone gives the bits that it does in a tile, %i columns wide", (units) => {
  test.each(Object.keys(FORMS))("%s", (form) => {
    const { product, parts, options } = FORMS[form](units);
    const bias = `%${String.fromCharCode(98 + parts.length)}`;
    const constants = [...parts, random("float32", [units], 4)];
    return expectAloneAsInTile(`nn.relu(${product} + ${bias})`, random("float32", [4, SIZE]), constants, options);
  });
});

test.each(Object.keys(FORMS).filter((form) => form.endsWith("blocks")))(
  "%s in four streams, the last of them shorter",
  (form) => {
    const { product, parts, options } = FORMS[form](339, 1024);
    return expectAloneAsInTile(product, random("float32", [4, 1024]), parts, options);
  },
);

test.each([3, 6, 10, 12, 14, 45])("a row of %i integers, which the kernel takes eight at a time", (size) => {
  const { product, parts } = FORMS.integers(1400, size);
  return expectAloneAsInTile(product, random("float32", [4, size]), parts);
});

test.each([40, 4200])("each item of a batch multiplies its own weights, %i columns wide", (units) =>
  expectAloneAsInTile("-nn.batch_matmul(%a, %b, transpose_b=True)", random("float32", [5, 4, SIZE]), [
    random("float32", [5, units, SIZE], 2),
  ]),
);

test.each([0, 32, 71])("an infinite float16 in column %i spoils no other", (column) => {
  const weights = random("float16", [72, SIZE], 2);
  weights.data[column * SIZE + 5] = 0x7c00;
  return expectAloneAsInTile(FORMS.float16(72).product, random("float32", [4, SIZE]), [weights]);
});

// Deep enough for two stretches, and wide enough for the tiles' rows to be interleaved.
test.each(["?", 11])("rows past the last tile give the bits that float32 weights do, of %s rows", async (rows) => {
  const [data, weights] = [random("float32", [11, 520]), random("float16", [136, 520], 2)];
  const text = mainOf(FORMS.float16(136).product, [data, weights]).replace("11,", `${rows},`);
  const widened = tensor("float32", weights.shape, numbersOf(weights));
  expect(await run(text, [data], { params: { b: weights } })).toEqual(
    await evaluate("nn.dense(%a, %b)", [data, widened]),
  );
});
