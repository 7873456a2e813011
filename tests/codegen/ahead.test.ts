// Kernels read past their weights on purpose, which must never take them past the memory.

import asc from "assemblyscript/asc";
import { expect, test } from "vitest";

const PAGE = 65536;

test("reading ahead keeps to the memory, as that grows", async () => {
  const files = {};
  await asc.main(["assembly/kernels/ahead.ts", "--outFile", "ahead.wasm"], {
    writeFile: (name, contents) => (files[name] = contents),
  });
  const memory = new WebAssembly.Memory({ initial: 1 });
  const { instance } = await WebAssembly.instantiate(Object.values(files)[0], { env: { memory } });
  const { following, readAhead } = instance.exports;
  expect(following(PAGE - 2001, 1000)).toBe(PAGE - 1001);
  expect(following(PAGE - 1999, 1000)).toBe(PAGE - 1999);
  // A sum in 32 bits would wrap around to the start.
  expect(following(2 ** 32 - 1500, 1000) >>> 0).toBe(2 ** 32 - 1500);
  // An optimiser that dropped the read would cost speed and change no result.
  expect(() => readAhead(PAGE, 8)).toThrow(WebAssembly.RuntimeError);
  memory.grow(1);
  expect(following(PAGE - 1999, 1000)).toBe(PAGE - 999);
});
