// Writes one step's function. Code goes into a tree of scopes, and a loop's code joins its parent's only when the loop
// closes, so whatever is added to an outer scope meanwhile lands in front of the loop. That is all that hoisting takes.

import { constant, get, I32, NO_RESULT, OP, SIMD, SIMD_PREFIX, set, simd, unsigned, V128 } from "./encoding.js";
import { library } from "./library.js";
import type { Linker } from "./linker.js";

/** Instructions that leave one value on the stack. */
export type Code = readonly number[];

export class Scope {
  readonly code: number[] = [];

  constructor(readonly depth: number) {}

  add(...parts: Code[]): void {
    for (let part = 0; part < parts.length; part++)
      for (let at = 0; at < parts[part].length; at++) this.code.push(parts[part][at]);
  }
}

export const deeper = (a: Scope, b: Scope): Scope => (b.depth > a.depth ? b : a);

export const PARAMETERS = { record: get(0), from: get(1), to: get(2), scratch: get(3) };

export class FunctionWriter {
  readonly root = new Scope(0);
  private readonly localTypes: number[] = [];
  private readonly vectors = new Map<string, Code>();

  constructor(private readonly linker: Linker) {}

  local(type: number): number {
    return this.localTypes.push(type) + 3;
  }

  /** Evaluates the code once in `scope`, and gives code that reads the value. */
  keep(scope: Scope, type: number, ...code: Code[]): Code {
    const local = this.local(type);
    scope.add(...code, set(local));
    return get(local);
  }

  vector(bytes: Uint8Array): Code {
    const key = bytes.join();
    const code = this.vectors.get(key) ?? this.keep(this.root, V128, simd(SIMD.constant), [...bytes]);
    this.vectors.set(key, code);
    return code;
  }

  /** Counts from `start` up to `end`, both of which must be cheap to read. */
  loop(parent: Scope, start: Code, end: Code, body: (scope: Scope, counter: Code) => void): void {
    this.stridingLoop(parent, start, end, (scope, counter) => {
      body(scope, counter);
      return constant(1);
    });
  }

  /** The same, where the body gives how far to go on. */
  stridingLoop(parent: Scope, start: Code, end: Code, body: (scope: Scope, counter: Code) => Code): void {
    const counter = this.local(I32);
    const scope = new Scope(parent.depth + 1);
    const stride = body(scope, get(counter));
    parent.add(start, set(counter), get(counter), end, [OP.less, OP.if, NO_RESULT, OP.loop, NO_RESULT], scope.code);
    parent.add(get(counter), stride, [OP.add, OP.localTee], unsigned(counter), end);
    parent.add([OP.less, OP.branchIf, 0, OP.end, OP.end]);
  }

  when(parent: Scope, condition: Code, body: (scope: Scope) => void): void {
    const scope = new Scope(parent.depth + 1);
    body(scope);
    parent.add(condition, [OP.if, NO_RESULT], scope.code, [OP.end]);
  }

  call(name: string): Code {
    return this.linker.call(library().indexOf(name));
  }

  /** Applies a lane function to vectors that are held in locals. */
  apply(scope: Scope, name: string, args: readonly Code[]): Code {
    const kernel = library().functionAt(library().indexOf(name));
    if (!kernel.instructions) return this.keep(scope, V128, ...args, this.call(name));
    // The body has no branches, so giving each write a new local keeps the arguments intact.
    const current: (Code | undefined)[] = [...args];
    const code = kernel.instructions.map(({ opcode, operand, bytes }): Code => {
      if (opcode === OP.localGet) return current[operand] ?? get(this.local(kernel.localTypes[operand]));
      if (opcode === OP.call) return this.linker.call(operand);
      if (opcode === SIMD_PREFIX && bytes[1] === SIMD.constant) return this.vector(bytes.subarray(2));
      if (opcode !== OP.localSet && opcode !== OP.localTee) return [...bytes];
      const local = this.local(kernel.localTypes[operand]);
      current[operand] = get(local);
      return [opcode, ...unsigned(local)];
    });
    if (kernel.usesGlobals) this.call(name);
    return this.keep(scope, V128, ...code);
  }

  /** Adds the function to the module and gives its entry. */
  finish(): number {
    const runs: [count: number, type: number][] = [];
    for (const type of this.localTypes) {
      if (runs.at(-1)?.[1] === type) runs[runs.length - 1][0]++;
      else runs.push([1, type]);
    }
    const locals = runs.flatMap(([count, type]) => [...unsigned(count), type]);
    return this.linker.addStep([...unsigned(runs.length), ...locals, ...this.root.code, OP.end]);
  }
}
