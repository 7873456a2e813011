// Compiles assembly/kernels into the library from which the code generator takes the functions that a model uses.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const OUTPUT = "src/codegen/wasm/kernels.generated.ts";

async function compile(sources) {
  const [{ default: asc }, { default: binaryen }, { unrolling }] = await Promise.all([
    import("assemblyscript/asc"),
    import("binaryen"),
    import("./unroll.mjs"),
  ]);
  // It would merge the copies of a function that is inlined with different constants, and test those in the hot loop.
  binaryen.addPassToSkip("code-folding");
  let binary;
  const { error, stderr } = await asc.main([...sources, "--outFile", "kernels.wasm"], {
    transforms: [unrolling],
    writeFile: (name, contents) => {
      if (name.endsWith(".wasm")) binary = contents;
    },
  });
  if (error) throw new Error(stderr.toString());
  const module = binaryen.readBinary(binary);
  const { SIMD128, RelaxedSIMD, BulkMemory, BulkMemoryOpt, NontrappingFPToInt, SignExt, MutableGlobals } =
    binaryen.Features;
  // The linker keeps relaxed SIMD out of the module that every host must load.
  module.setFeatures(
    SIMD128 | RelaxedSIMD | BulkMemory | BulkMemoryOpt | NontrappingFPToInt | SignExt | MutableGlobals,
  );
  // Bodies are spliced into generated loops, where every needless local costs bytes in each copy.
  module.runPasses(["simplify-locals", "vacuum", "coalesce-locals", "reorder-locals", "remove-unused-module-elements"]);
  if (!module.validate()) throw new Error("the kernels use a WebAssembly feature that not every host has");
  return module.emitBinary();
}

export async function buildKernels() {
  const sources = readdirSync("assembly/kernels", { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => `assembly/kernels/${name.replaceAll("\\", "/")}`)
    .sort();
  const hash = createHash("sha256");
  for (const file of [...sources, "asconfig.json", "scripts/build-kernels.mjs", "scripts/unroll.mjs"])
    hash.update(readFileSync(file));
  const header = `// Generated from assembly/kernels (${hash.digest("hex").slice(0, 16)}).\n`;
  if (existsSync(OUTPUT) && readFileSync(OUTPUT, "utf8").startsWith(header)) return;
  const base64 = Buffer.from(await compile(sources)).toString("base64");
  writeFileSync(OUTPUT, `${header}export const KERNELS: string = "${base64}";\n`);
}
