// Products on weights that stay in their stored form: their values, and the memory that the weights take.

import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { numbersOf } from "../../src/base/dtype.js";
import { compileToModel } from "../../src/compile/direct.js";
import { compileArtifact, compileToBytes } from "../../src/compile/index.js";
import { RELAXED_SECTION } from "../../src/formats/artifact/program.js";
import { compile, parse } from "../../src/index.js";
import { load } from "../../src/runtime/index.js";
import { blockWeight, denseOf } from "../support/blocks.js";
import { expectClose, mainOf, random, tensor } from "../support/run.js";

/** %a is an input whose first size is left open, and the rest are constants. */
async function build(body, [input, ...constants], options = {}) {
  const module = parse(mainOf(body, [input, ...constants]).replace(/\(\d+/, "(?"));
  const params = Object.fromEntries(constants.map((value, at) => [String.fromCharCode(98 + at), value]));
  const { program } = await compileArtifact(module, { params, ...options });
  const model = await load(await compile(module, { params, ...options }));
  return { run: (value = input) => model.run([value]), bytes: program.staticBytes - program.arenaBytes };
}

const rowsOf = ({ dtype, shape, data }, count) => tensor(dtype, [count, shape[1]], data.slice(0, count * shape[1]));
const matrixOf = (value) => {
  const [values, [rows, size]] = [numbersOf(value), value.shape];
  return Array.from({ length: rows }, (_, row) => values.slice(row * size, (row + 1) * size));
};

/** What a program takes that has no weights to speak of. */
const OVERHEAD = 48_000;

/** Checks 7 rows, which take both the tile and the kernel for one row, and that a row alone gives the same bits. */
function expectProduct({ run }, data, expected, tolerance) {
  const all = run();
  expectClose(all, expected, tolerance);
  expect(run(rowsOf(data, 1)).data).toEqual(all.data.slice(0, all.shape[1]));
}

describe.each([3, 0])("at -O%i", (optLevel) => {
  test.each([
    [4, 32, "scalar", "uint8", 96, 1088],
    [4, 16, "packed", "int8", 71, 1043],
    [4, 128, "float", "uint8", 80, 1100],
    [2, 64, "packed", "uint8", 103, 1031],
    [8, 32, "scalar", "uint8", 67, 1200],
    [8, 256, "float", "int8", 72, 1025],
    // Whole blocks, whose scales and zero points lie between the codes.
    [2, 64, "float", "uint8", 103, 1088],
    [4, 16, "float", "int8", 71, 1040],
    [4, 128, "float", "uint8", 80, 1152],
    [4, 1024, "float", "uint8", 40, 2048],
    [8, 32, "float", "int8", 67, 1184],
  ])(
    "%i bits in blocks of %i, with %s zero points and %s codes",
    async (bits, blockSize, zeros, dtype, units, size) => {
      const { parts, values, attrs } = blockWeight({ units, size, bits, blockSize, zeros, dtype });
      const [data, bias] = [random("float32", [7, size]), random("float32", [units])];
      const body = `nn.relu(qnn.block_dense(%a, %b, %c, %d, units=${units}, ${attrs}) + %e)`;
      const model = await build(body, [data, ...parts, bias], { optLevel });
      const expected = denseOf(data, values).map((sum, at) => Math.max(0, sum + bias.data[at % units]));
      expectProduct(model, data, expected, optLevel ? 5e-5 : 3e-6);
      expect(model.bytes).toBeLessThan(OVERHEAD + (units * size * (bits + 4)) / 8);
    },
  );
});

test.each([
  ["float16", "scalar"],
  ["float16", "packed"],
  ["float16", "float"],
  ["float32", "packed"],
])("%s scales with %s zero points join their codes only in a program that is not shipped", async (scaleType, zeros) => {
  const { parts, values, attrs } = blockWeight({ units: 96, size: 1088, bits: 4, blockSize: 32, zeros, scaleType });
  const data = random(scaleType, [7, 1088]);
  const module = parse(mainOf(`qnn.block_dense(%a, %b, %c, %d, units=96, ${attrs})`, [data, ...parts]));
  const params = { b: parts[0], c: parts[1], d: parts[2] };
  const packedBuffers = async (target) => {
    const { program } = await compileArtifact(module, { params }, { packAtLoad: true, ...target });
    return program.setups.filter(({ steps }) => steps.length).length;
  };
  expect(await packedBuffers({ mayWiden: true })).toBe(1);
  expect(await packedBuffers({})).toBe(zeros === "scalar" ? 2 : 3);
  const shipped = (await load(await compile(module, { params }))).run([data]);
  expectClose(shipped, denseOf(data, values), 2e-3);
  expect((await compileToModel(module, { params })).run([data])).toEqual(shipped);
  expect((await load(await compileToBytes(module, { params }, { mayWiden: true }))).run([data])).toEqual(shipped);
});

test("scales that are an input are not laid between constant codes, which would copy those in each run", async () => {
  const { parts, values, attrs } = blockWeight({ units: 96, size: 1088, bits: 4, blockSize: 32, zeros: "float" });
  const data = random("float32", [7, 1088]);
  const module = parse(mainOf(`qnn.block_dense(%a, %b, %c, %d, units=96, ${attrs})`, [data, ...parts]));
  const params = { b: parts[0], d: parts[2] };
  expectClose((await load(await compile(module, { params }))).run([data, parts[1]]), denseOf(data, values), 5e-5);
  const { program } = await compileArtifact(module, { params });
  const activations = 2 * (data.data.byteLength + parts[1].data.byteLength);
  expect(program.arenaBytes).toBeLessThan(activations);
});

test.each([false, true])(
  "the largest 4-bit sums do not overflow, and what is not finite spoils only its own row (relaxed: %s)",
  async (relaxedSimd) => {
    const codes = tensor("uint8", [128, 64], Array(128 * 64).fill(0));
    const data = tensor("float32", [3, 128], [...Array(128).fill(-3), ...Array(256).fill(0)]);
    data.data[130] = Infinity;
    const body = "qnn.block_dense(%a, %b, %c, 8, units=128, size=128, block_size=32)";
    const { run } = await build(body, [data, codes, tensor("float32", [512], Array(512).fill(1))], { relaxedSimd });
    expectClose(
      run(),
      [3 * 8 * 128, Number.NaN, 0].flatMap((value) => Array(128).fill(value)),
    );
  },
);

describe("relaxedSimd", () => {
  test.each([
    [32, "scalar", "uint8", 96, 1088],
    [16, "packed", "int8", 71, 1043],
    [128, "float", "uint8", 80, 1101],
    [64, "float", "uint8", 71, 1088],
  ])(
    "rounds rows to 8 bits for blocks of %i, with %s zero points and %s codes",
    async (blockSize, zeros, dtype, units, size) => {
      const { parts, values, attrs } = blockWeight({ units, size, bits: 4, blockSize, zeros, dtype });
      const data = random("float32", [7, size]);
      const group = Math.min(32, blockSize);
      const rounded = matrixOf(data).flatMap((row) =>
        row.map((value, at) => {
          const largest = Math.max(...row.slice(at - (at % group), at - (at % group) + group).map(Math.abs));
          return (Math.round(Math.fround(value * Math.fround(127 / largest))) * largest) / 127;
        }),
      );
      const model = await build(`qnn.block_dense(%a, %b, %c, %d, units=${units}, ${attrs})`, [data, ...parts], {
        relaxedSimd: true,
      });
      expectProduct(model, data, denseOf(tensor("float32", data.shape, rounded), values), 1e-5);
    },
  );

  test("a host that has it takes the relaxed kernels, on one thread or two, and the default has none", async () => {
    const { parts, attrs } = blockWeight({ units: 256, size: 512, bits: 4, blockSize: 32, zeros: "packed" });
    const data = random("float32", [7, 512]);
    const module = parse(mainOf(`qnn.block_dense(%a, %b, %c, %d, units=256, ${attrs})`, [data, ...parts]));
    const params = { b: parts[0], c: parts[1], d: parts[2] };
    const { program } = await compileArtifact(module, { params });
    expect(WebAssembly.Module.customSections(new WebAssembly.Module(program.wasm), RELAXED_SECTION)).toEqual([]);

    const artifact = await compile(module, { params, relaxedSimd: true });
    const script = `import { load } from "${new URL("../../dist/runtime.js", import.meta.url)}";
      const [compile, compiled] = [WebAssembly.compile, []];
      WebAssembly.compile = (bytes) => compile(bytes).then((module) => compiled.push(module) && module);
      const [artifact, results] = [(await import("node:fs")).readFileSync(0), []];
      for (const threads of [1, 2]) {
        const model = await load(artifact, { threads });
        results.push([...model.run([{ dtype: "float32", shape: [7, 512], data: new Float32Array(Uint8Array.from(Buffer.from("${Buffer.from(data.data.buffer).toString("base64")}", "base64")).buffer) }]).data]);
        model.dispose();
      }
      console.log(JSON.stringify({ modules: compiled.length, results }));`;
    const flags = process.versions.node.startsWith("20.") ? ["--experimental-wasm-relaxed-simd"] : [];
    const printed = execFileSync(process.execPath, [...flags, "--input-type=module", "-e", script], {
      input: artifact,
    });
    const { modules, results } = JSON.parse(printed.toString());
    expect(modules).toBe(4);
    expect(results[1]).toEqual(results[0]);
    expectClose((await load(artifact)).run([data]), results[0], 1e-6);
  });
});

test("codes that choose from a table", async () => {
  const book = Array.from({ length: 16 }, (_, code) => Math.fround(Math.sin(code + 1)));
  const [data, codes] = [random("float32", [7, 608]), random("uint8", [101 * 304], 2, 0, 256)];
  const scales = random("float32", [Math.ceil((101 * 608) / 64)], 3);
  const at = (position) =>
    book[(codes.data[position >> 1] >> (position % 2 ? 0 : 4)) & 15] * scales.data[position >> 6];
  const values = Array.from({ length: 101 }, (_, row) => Array.from({ length: 608 }, (_, k) => at(row * 608 + k)));
  const body = `qnn.codebook_dense(%a, %b, %c, units=101, size=608, block_size=64, codebook=[${book.map((x) => `${x}f`)}])`;
  const model = await build(body, [data, codes, scales]);
  expectProduct(model, data, denseOf(data, values), 3e-6);
  expect(model.bytes).toBeLessThan(OVERHEAD + 101 * 608);
});

test("every float16 is read exactly", async () => {
  const weights = { dtype: "float16", shape: [1, 65536], data: Uint16Array.from({ length: 65536 }, (_, bits) => bits) };
  const ones = tensor("float32", [5, 1], [1, 1, 1, 1, 1]);
  const model = await build('nn.matmul(%a, cast(%b, dtype="float32"))', [ones, weights]);
  const values = numbersOf(weights);
  expectProduct(model, ones, Array(5).fill(values).flat(), 0);
  expect(model.bytes).toBeLessThan(OVERHEAD + 2 * 65536);
  for (const factor of [2 ** 20, 2 ** -100]) {
    const products = values.map((value) => Math.fround(value * factor));
    expectClose(model.run(tensor("float32", [1, 1], [factor])), products, 0);
  }
});

test.each([64, 65, 67, 1031])("a lone row by float16 weights %i deep starts from each column's bias", async (size) => {
  const [data, weights, bias] = [
    random("float32", [7, size]),
    random("float16", [75, size], 2),
    random("float32", [75], 3),
  ];
  const model = await build('nn.dense(%a, cast(%b, dtype="float32")) + %c', [data, weights, bias]);
  const expected = denseOf(data, matrixOf(weights)).map((sum, at) => sum + bias.data[at % 75]);
  expectProduct(model, data, expected, 3e-6);
});

test.each(["int8", "uint8"])("an integer product with %s weights and zero points for each column", async (dtype) => {
  const low = dtype === "int8" ? -128 : 0;
  const [data, weights] = [random("uint8", [7, 1037], 1, 0, 256), random(dtype, [75, 1037], 2, low, low + 256)];
  const zeros = random("int32", [75], 3, low, low + 256);
  const model = await build("qnn.dense(%a, %b, 130, %c, 1f, 1f)", [data, weights, zeros]);
  const steps = tensor(
    "int32",
    data.shape,
    numbersOf(data).map((value) => value - 130),
  );
  const values = matrixOf(weights).map((row, unit) => row.map((value) => value - zeros.data[unit]));
  expectProduct(model, data, denseOf(steps, values));
  expect(model.bytes).toBeLessThan(OVERHEAD + 80 * 1037);
});

test("an integer product reads rows of int16 that start in the middle of a word", async () => {
  const [data, weights] = [random("int16", [7, 131], 1, -300, 300), random("int8", [40, 130], 2, -128, 128)];
  const rows = "strided_slice(%a, begin=[1], end=[131], strides=[1], axes=[1])";
  const model = await build(`nn.dense(${rows}, cast(%b, dtype="int16"), out_dtype="int32")`, [data, weights]);
  const sliced = tensor(
    "int16",
    [7, 130],
    matrixOf(data).flatMap((row) => row.slice(1)),
  );
  expectProduct(model, data, denseOf(sliced, matrixOf(weights)), 0);
});

describe("many rows, which Strassen's method multiplies", () => {
  const body = 'nn.dense(%a, cast(%b, dtype="int16") - %c, out_dtype="int32")';
  const expectExact = (model, data, weights, zeros, counts) => {
    const values = matrixOf(weights).map((row, unit) => row.map((value) => value - zeros.data[unit]));
    const sums = Int32Array.from(denseOf(data, values));
    for (const count of counts)
      expect(model.run(rowsOf(data, count)).data).toEqual(sums.slice(0, count * values.length));
  };

  test.each([
    ["uint8", "int8", 264, 160],
    ["int8", "uint8", 263, 128],
    ["uint8", "uint8", 260, 160],
    ["uint8", "int8", 264, 144],
    ["uint8", "uint8", 256, 1120],
    ["int8", "int8", 3200, 128],
  ])("%s by %s, %i deep and %i wide", async (left, right, depth, units) => {
    const codes = (dtype, shape, seed) => random(dtype, shape, seed, ...(dtype === "int8" ? [-128, 128] : [0, 256]));
    const [data, weights] = [codes(left, [175, depth], 1), codes(right, [units, depth], 2)];
    const zeros = random("int16", [units, 1], 3, -128, 256);
    const model = await build(body.replace("%a", 'cast(%a, dtype="int16")'), [data, weights, zeros]);
    expectExact(model, data, weights, zeros, [1, 11, 12, 31, 32, 47, 48, 128, 175]);
  });

  test.each([
    [8191, 16384],
    [8192, 100],
    [32767, 100],
  ])("are exact with elements up to %i and zero points up to %i", async (largest, zero) => {
    const signs = (count, seed) => numbersOf(random("int8", [count], seed, 0, 2)).map((bit) => 2 * bit - 1);
    const extremes = (shape, size, seed) =>
      tensor(
        "int16",
        shape,
        signs(shape[0] * shape[1], seed).map((sign) => sign * size),
      );
    const [data, zeros] = [extremes([48, 256], largest, 1), extremes([128, 1], zero, 2)];
    const weights = random("uint8", [128, 256], 3, 0, 256);
    const bounded = body.replace("%a", `clip(%a, a_min=${-largest}f, a_max=${largest}f)`);
    expectExact(await build(bounded, [data, weights, zeros]), data, weights, zeros, [48]);
  });
});

test("a product of dequantised operands is summed in integers", async () => {
  const [data, weights] = [random("uint8", [7, 999], 1, 0, 256), random("int8", [70, 999], 2, -128, 128)];
  const scales = random("float32", [70], 3);
  const model = await build("nn.dense(qnn.dequantize(%a, 0.1f, 9), qnn.dequantize(%b, %c, 0, axis=0))", [
    data,
    weights,
    scales,
  ]);
  const sums = denseOf(
    tensor(
      "int32",
      data.shape,
      numbersOf(data).map((value) => value - 9),
    ),
    matrixOf(weights),
  );
  const scaled = (sum, at) => Math.fround(Math.fround(sum) * Math.fround(Math.fround(0.1) * scales.data[at % 70]));
  expectProduct(model, data, sums.map(scaled), 0);
});

test("a convolution reads its weights as they are stored, with its input dequantised or not", async () => {
  const [data, weights] = [random("uint8", [1, 38, 9, 9], 1, 0, 256), random("int8", [150, 38, 3, 3], 2, -128, 128)];
  const inputs = [data, weights, random("float32", [150], 3)];
  const weight = "qnn.dequantize(%b, %c, 3, axis=0)";
  const convolved = (x, w) => `nn.conv2d(${x}, ${w}, strides=[2, 2], padding=[1, 1])`;
  const plain = await build(convolved("qnn.dequantize(%a, 0.5f, 9)", `abs(${weight}) * sign(${weight})`), inputs);
  for (const input of ["qnn.dequantize(%a, 0.5f, 9)", "maximum(qnn.dequantize(%a, 0.5f, 9), -100f)"]) {
    const model = await build(convolved(input, weight), inputs);
    expectClose(model.run(), plain.run(), 5e-5);
    expect(model.bytes).toBeLessThan(OVERHEAD + 152 * 38 * 9);
  }
});

describe("an embedding that is tied to the output layer is stored once", () => {
  const indices = tensor("int32", [5], [0, 1002, 17, 500, 17]);
  const check = async (body, parts, values, bytes, options = { relaxedSimd: false }) => {
    const model = await build(body, [indices, ...parts], options);
    const rows = tensor(
      "float32",
      [5, 128],
      [...indices.data].flatMap((row) => values[row]),
    );
    const [taken, product] = model.run();
    expectClose(taken, rows);
    expectClose(
      product,
      denseOf(rows, values).map((sum) => -sum),
      options.relaxedSimd ? 5e-3 : 5e-5,
    );
    expect(model.bytes).toBeLessThan(OVERHEAD + bytes * 1003 * 128);
  };

  test.each([
    ["float32", 4, "%b"],
    ["float16", 2, 'cast(%b, dtype="float32")'],
    ["int8", 1, "qnn.dequantize(%b, 1f, 0)"],
  ])("as %s", (dtype, bytes, table) => {
    const weights = random(dtype, [1003, 128], 1, -100, 100);
    const body = `%0 = take(${table}, %a, axis=0); (%0, nn.matmul(-%0, transpose(${table})))`;
    return check(body, [weights], matrixOf(weights), bytes);
  });

  test.each([false, true])("in blocks (relaxed: %s)", (relaxedSimd) => {
    const { parts, values, attrs } = blockWeight({ units: 1003, size: 128, bits: 4, blockSize: 32, zeros: "scalar" });
    const body = `%0 = qnn.block_take(%b, %c, %d, %a, ${attrs}); (%0, qnn.block_dense(-%0, %b, %c, %d, units=1003, ${attrs}))`;
    return check(body, parts, values, 0.6, { relaxedSimd });
  });
});

test.each([
  ["float16", 2, 1e-3],
  ["int8", 1.05, 1e-2],
  ["int4", 0.7, 0.15],
])("weights: %s keeps matrices and embeddings that small in memory", async (weights, bytes, tolerance) => {
  const matrices = [
    [500, 250],
    [250, 380],
    [320, 380],
  ].map((shape, seed) => random("float32", shape, seed));
  const inputs = [tensor("int32", [5], [0, 499, 17, 3, 17]), ...matrices];
  const body = "nn.dense(nn.matmul(take(%b, %a, axis=0), %c), %d)";
  const [exact, small] = [await build(body, inputs), await build(body, inputs, { weights })];
  expectClose(small.run(), exact.run(), tolerance);
  expect(small.bytes).toBeLessThan(OVERHEAD / 4 + (bytes * exact.bytes) / 4);
});

test.each([1, 2])("integer products wrap around as plain sums do, in every block, on %i threads", async (threads) => {
  const weights = random("int8", [136, 301], 2, -128, 128);
  weights.data.fill(-128, 0, 5 * 301);
  const text = `def @main(%a: Tensor[(?, 301), int16], %b: Tensor[(136, 301), int8]) {
    nn.dense(%a, cast(%b, dtype="int16"), out_dtype="int32")
  }`;
  const model = await load(await compile(parse(text), { params: { b: weights } }), { threads });
  for (const rows of [263, 2, 12]) {
    const data = random("int16", [rows, 301], rows, -32768, 32768);
    data.data.fill(-32768, 0, 301);
    expect(model.run([data]).data).toEqual(Int32Array.from(denseOf(data, matrixOf(weights))));
  }
  model.dispose();
});
