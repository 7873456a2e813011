// Assembles a WebAssembly module from generated functions and only the kernels that they call.

import { RELAXED_SECTION } from "../../formats/artifact/program.js";
import { I32, OP, unsigned } from "./encoding.js";
import { library } from "./library.js";

type Bytes = ArrayLike<number>;

/** (record, from, to, scratch), with no result. */
const STEP_SIGNATURE = [0x60, 4, I32, I32, I32, I32, 0];
const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];

function join(parts: readonly Bytes[]): Uint8Array {
  const bytes = new Uint8Array(parts.reduce((total, part) => total + part.length, 0));
  let position = 0;
  for (const part of parts) {
    bytes.set(part, position);
    position += part.length;
  }
  return bytes;
}

const sized = (bytes: Bytes) => join([unsigned(bytes.length), bytes]);
const vector = (items: readonly Bytes[]) => join([unsigned(items.length), ...items]);
const section = (id: number, body: Bytes) => join([[id], sized(body)]);
const text = (name: string) => sized(new TextEncoder().encode(name));

export class Linker {
  /** From a kernel's index in the library to its index here. */
  private readonly linked = new Map<number, number>();
  private readonly steps: Bytes[] = [];
  private readonly entries = new Map<string, number>();

  call(libraryIndex: number): number[] {
    if (!this.linked.has(libraryIndex)) this.linked.set(libraryIndex, this.linked.size);
    return [OP.call, ...unsigned(this.linked.get(libraryIndex) as number)];
  }

  /** Gives the step's entry. Layers that differ only in their addresses share one function, which warms up sooner. */
  addStep(body: readonly number[]): number {
    const key = body.join();
    if (!this.entries.has(key)) this.entries.set(key, this.steps.push(body) - 1);
    return this.entries.get(key) as number;
  }

  /**
   * A host refuses a whole module for one instruction that it lacks, so a version with relaxed SIMD travels in a custom
   * section of the plain one.
   */
  finish(): Uint8Array {
    const { relaxed } = library();
    const wasm = this.assemble((index) => index);
    if (![...relaxed.keys()].some((index) => this.linked.has(index))) return wasm;
    const twin = this.assemble((index) => relaxed.get(index) ?? index);
    return join([wasm, section(0, join([text(RELAXED_SECTION), twin]))]);
  }

  private assemble(choose: (index: number) => number): Uint8Array {
    const kernels = library();
    const signatures: Bytes[] = [STEP_SIGNATURE];
    const types: Bytes[] = [];
    const bodies: Bytes[] = [];
    let usesGlobals = false;
    // The map grows as the loop finds callees.
    for (const index of this.linked.keys()) {
      const kernel = kernels.functionAt(choose(index));
      const code = kernel.pieces.map((piece) => (typeof piece === "number" ? this.call(piece) : piece));
      if (!signatures.includes(kernel.signature)) signatures.push(kernel.signature);
      types.push(unsigned(signatures.indexOf(kernel.signature)));
      bodies.push(join(code));
      usesGlobals ||= kernel.usesGlobals;
    }
    const exports = this.steps.map((_, entry) => join([text(`f${entry}`), [0], unsigned(bodies.length + entry)]));
    return join([
      HEADER,
      section(1, vector(signatures)),
      section(2, vector([join([text("env"), text("memory"), [2, 1, 1], unsigned(65536)])])),
      section(3, vector([...types, ...this.steps.map(() => [0])])),
      usesGlobals && kernels.globals ? section(6, kernels.globals) : [],
      section(7, vector(exports)),
      section(10, vector([...bodies, ...this.steps].map(sized))),
    ]);
  }
}
