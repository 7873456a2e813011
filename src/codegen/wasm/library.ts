// Reads the compiled AssemblyScript kernels, so that their functions can be linked into a model or spliced into a loop.

import { OP, Reader, SIMD, SIMD_PREFIX } from "./encoding.js";
import { KERNELS } from "./kernels.generated.js";

export interface Instruction {
  readonly opcode: number;
  /** The local or the function that it names, if any. */
  readonly operand: number;
  readonly bytes: Uint8Array;
}

export interface KernelFunction {
  /** Encoded. */
  readonly signature: Uint8Array;
  /** Encoded, with its locals. It is cut at each call, and a callee's index stands for that instruction. */
  readonly pieces: readonly (Uint8Array | number)[];
  /** Parameters first. */
  readonly localTypes: readonly number[];
  /** Without the closing `end`. Only a function that may be spliced has them: a short one that does not branch. */
  readonly instructions: readonly Instruction[] | undefined;
  readonly usesGlobals: boolean;
}

/** Past this many bytes a call costs little beside the body. */
const LONGEST_SPLICE = 1500;

function skipSimdOperands(reader: Reader): void {
  const opcode = reader.number();
  const laneAccess = opcode >= 84 && opcode <= 91;
  if (opcode === SIMD.constant || opcode === SIMD.shuffle) reader.take(16);
  else if (opcode >= 21 && opcode <= 34) reader.byte();
  else if (opcode <= SIMD.store || laneAccess || opcode === SIMD.load32Zero || opcode === SIMD.load64Zero) {
    reader.number();
    reader.number();
    if (laneAccess) reader.byte();
  }
}

function readOperand(reader: Reader, opcode: number): number {
  if (opcode === SIMD_PREFIX) skipSimdOperands(reader);
  if (opcode === 0x11) throw new Error("a kernel makes an indirect call");
  if (opcode === 0x0e) reader.list(() => reader.number());
  if (opcode >= 0x28 && opcode <= 0x3e) reader.number();
  if ((opcode >= 0x02 && opcode <= 0x04) || (opcode >= 0x0c && opcode <= 0x10 && opcode !== 0x0f))
    return reader.number();
  if (opcode >= 0x20 && opcode <= 0x42) return reader.number();
  if (opcode === 0x1c) reader.take(reader.number());
  else if (opcode === 0x43 || opcode === 0x44) reader.take(opcode === 0x43 ? 4 : 8);
  // memory.copy names two memories and memory.fill one; the saturating conversions name none.
  else if (opcode === 0xfc) reader.take({ 10: 2, 11: 1 }[reader.number()] ?? 0);
  return 0;
}

class Library {
  readonly globals: Uint8Array | undefined;
  private readonly exports = new Map<string, number>();
  /** From each function that has a twin with relaxed SIMD, to that twin. */
  readonly relaxed = new Map<number, number>();
  private readonly signatures: Uint8Array[];
  private readonly bodies: Uint8Array[];
  private readonly decoded = new Map<number, KernelFunction>();

  constructor(binary: Uint8Array) {
    const sections = new Map<number, Uint8Array>();
    for (const reader = new Reader(binary, 8); !reader.done; )
      sections.set(reader.byte(), reader.take(reader.number()));
    const items = <T>(id: number, item: (reader: Reader) => T): T[] => {
      const reader = new Reader(sections.get(id) ?? Uint8Array.of(0));
      return reader.list(() => item(reader));
    };
    const types = items(1, (reader) => {
      const start = reader.position++;
      reader.take(reader.number());
      reader.take(reader.number());
      return reader.bytes.subarray(start, reader.position);
    });
    this.signatures = items(3, (reader) => types[reader.number()]);
    this.globals = sections.get(6);
    items(7, (reader) => {
      const [name, kind, index] = [
        String.fromCharCode(...reader.take(reader.number())),
        reader.byte(),
        reader.number(),
      ];
      if (kind === 0) this.exports.set(name, index);
    });
    for (const [name, index] of this.exports) {
      const twin = this.exports.get(`${name}_relaxed`);
      if (twin !== undefined) this.relaxed.set(index, twin);
    }
    this.bodies = items(10, (reader) => reader.take(reader.number()));
    if (sections.has(11)) throw new Error("a kernel has static data, which no model's memory would hold");
  }

  has(name: string): boolean {
    return this.exports.has(name);
  }

  indexOf(name: string): number {
    const index = this.exports.get(name);
    if (index === undefined) throw new Error(`assembly/kernels exports no ${name}`);
    return index;
  }

  functionAt(index: number): KernelFunction {
    const known = this.decoded.get(index) ?? this.decode(index);
    this.decoded.set(index, known);
    return known;
  }

  private decode(index: number): KernelFunction {
    const signature = this.signatures[index];
    const reader = new Reader(this.bodies[index]);
    const declared = reader.list(() => new Array<number>(reader.number()).fill(reader.byte()));
    const { bytes } = reader;
    const pieces: (Uint8Array | number)[] = [];
    let instructions: Instruction[] | undefined = bytes.length <= LONGEST_SPLICE ? [] : undefined;
    let [cut, usesGlobals] = [0, false];
    while (reader.position < bytes.length - 1) {
      const start = reader.position;
      const opcode = reader.byte();
      const operand = readOperand(reader, opcode);
      if (opcode < OP.call) instructions = undefined;
      instructions?.push({ opcode, operand, bytes: bytes.subarray(start, reader.position) });
      if (opcode === OP.call) {
        pieces.push(bytes.subarray(cut, start), operand);
        cut = reader.position;
      }
      usesGlobals ||= opcode === 0x23 || opcode === 0x24;
    }
    pieces.push(bytes.subarray(cut));
    const localTypes = [...signature.subarray(2, 2 + signature[1]), ...declared.flat()];
    return { signature, pieces, localTypes, instructions, usesGlobals };
  }
}

let loaded: Library | undefined;

export function library(): Library {
  if (!loaded) {
    const text = atob(KERNELS);
    const binary = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) binary[index] = text.charCodeAt(index);
    loaded = new Library(binary);
  }
  return loaded;
}
