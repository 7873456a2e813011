// Bundles `relayc/ort` in three parts, each fetched only when it is needed: the core, the ONNX reader, the compiler.

import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { build, transform } from "esbuild";

/** Gives the paths of the files that went in. */
export async function buildOrt(shared) {
  const compiler = await build({
    ...shared,
    entryPoints: { "ort/compiler": "src/ort/compiler/tasks.ts" },
    format: "iife",
    globalName: "compiler",
    // The function is sent to a worker as text, so an app's bundler must find nothing to rewrite with its own helpers.
    target: "es2020",
    tsconfigRaw: { compilerOptions: { useDefineForClassFields: false } },
    // In brackets, a function is compiled as it is first read. Otherwise V8 would read the whole compiler twice.
    banner: { js: "export const makeCompiler = (function () {" },
    footer: { js: "return compiler;\n});" },
    metafile: true,
    write: false,
  });
  const [{ path, text, contents }] = compiler.outputFiles;
  const hash = createHash("sha256").update(contents).digest("hex").slice(0, 16);
  writeFileSync(
    "src/ort/compiler/hash.generated.ts",
    `// Generated from the compiler's code.\nexport const COMPILER_HASH: string = "${hash}";\n`,
  );
  const keepApart = ({ onResolve }) => {
    onResolve({ filter: /\/compiler\/portable\.js$/ }, () => ({ path: "./compiler.js", external: true }));
    // A chunk that the hook shared with the entry would lose what that passes on from onnxruntime-common.
    onResolve({ filter: /^\.\/index\.js$/ }, ({ importer }) =>
      importer.endsWith("hook.ts") ? { path: "./ort.js", external: true } : undefined,
    );
  };
  const { metafile } = await build({
    ...shared,
    entryPoints: { ort: "src/ort/index.ts", "ort-hook": "src/ort/hook.ts" },
    chunkNames: "ort/[name]-[hash]",
    splitting: true,
    external: ["onnxruntime-common"],
    plugins: [{ name: "keep apart", setup: keepApart }],
    metafile: true,
  });
  // Bundlers rewrite even an import that they are told to ignore, so the one of Node's modules moves out of the function.
  const moved = "const importBuiltIn = (name) => import(/* @vite-ignore */ /* webpackIgnore: true */ name);\n";
  const portable = text.replaceAll(/\bimport\((?=\s*\/\* @vite-ignore \*\/\n)/g, "importBuiltIn(");
  // Parsing the compiler is a tenth of the time to a small model's first result.
  const { code } = await transform(portable, { minify: true, format: "esm", target: "es2020" });
  writeFileSync(path, moved + code);
  return Object.keys({ ...compiler.metafile.inputs, ...metafile.inputs });
}
