// WebAssembly's binary encoding: numbers, and the instructions that generated code uses.

export const I32 = 0x7f;
export const V128 = 0x7b;
export const NO_RESULT = 0x40;

export const OP = {
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  branchIf: 0x0d,
  call: 0x10,
  select: 0x1b,
  localGet: 0x20,
  localSet: 0x21,
  localTee: 0x22,
  load: 0x28,
  load8Signed: 0x2c,
  load8Unsigned: 0x2d,
  load16Signed: 0x2e,
  load16Unsigned: 0x2f,
  store: 0x36,
  constant: 0x41,
  equal: 0x46,
  less: 0x48,
  greaterEqual: 0x4e,
  add: 0x6a,
  sub: 0x6b,
  mul: 0x6c,
  divUnsigned: 0x6e,
  remUnsigned: 0x70,
  and: 0x71,
  xor: 0x73,
  shiftRight: 0x75,
} as const;

export const SIMD_PREFIX = 0xfd;

export const SIMD = {
  load: 0,
  load16x4Signed: 3,
  load16x4Unsigned: 4,
  load32Splat: 9,
  load64Splat: 10,
  store: 11,
  constant: 12,
  shuffle: 13,
  splat: 17,
  extractLane: 27,
  replaceLane: 28,
  load32Lane: 86,
  load64Lane: 87,
  store8Lane: 88,
  store16Lane: 89,
  store32Lane: 90,
  store64Lane: 91,
  load32Zero: 92,
  load64Zero: 93,
  narrow16Signed: 101,
  narrow16Unsigned: 102,
  narrow32Signed: 133,
  narrow32Unsigned: 134,
  extend8Signed: 135,
  extend8Unsigned: 137,
  extend16Signed: 167,
} as const;

export function unsigned(value: number): number[] {
  const bytes: number[] = [];
  let rest = value >>> 0;
  for (; rest > 0x7f; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80);
  bytes.push(rest);
  return bytes;
}

export function signed(value: number): number[] {
  const bytes: number[] = [];
  let rest = value | 0;
  for (; rest > 0x3f || rest < -0x40; rest >>= 7) bytes.push((rest & 0x7f) | 0x80);
  bytes.push(rest & 0x7f);
  return bytes;
}

export const simd = (opcode: number): number[] => [SIMD_PREFIX, ...unsigned(opcode)];
export const constant = (value: number): number[] => [OP.constant, ...signed(value)];
export const get = (local: number): number[] => [OP.localGet, ...unsigned(local)];
export const set = (local: number): number[] => [OP.localSet, ...unsigned(local)];
export const memoryArgument = (offset: number): number[] => [0, ...unsigned(offset)];

export class Reader {
  constructor(
    readonly bytes: Uint8Array,
    public position = 0,
  ) {}

  get done(): boolean {
    return this.position >= this.bytes.length;
  }

  byte(): number {
    return this.bytes[this.position++];
  }

  /** Also skips a signed number, and reads one that is not negative. */
  number(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  }

  take(length: number): Uint8Array {
    this.position += length;
    return this.bytes.subarray(this.position - length, this.position);
  }

  list<T>(item: () => T): T[] {
    return Array.from({ length: this.number() }, item);
  }
}
