// Weights that are kept as unsigned codes of 2, 4 or 8 bits, and their expansion into the panels of panel.ts.
//
// Columns come in strips of 64 / bits. A strip has one vector for each pair of its rows, and strips follow each other,
// so a product reads long streams. A 32-bit lane has the pair's first row in its low half and the second in its high half,
// as a dot product wants them. Field f of lane l is column 4f + l. Scales and zeros lie apart from the codes, or between
// their blocks.

@unmanaged
export class Codes {
  first: usize;
  bits: i32;
  /** In each strip. */
  pairs: i32;
  /** A float32 for each strip, block and column, or 0 in an integer product. */
  scales: usize;
  /** The same, relative to the middle code, or 0 if all are that. An integer product has an int32 for each column. */
  zeros: usize;
  blocks: i32;
  /** A block has 2 to this power pairs. */
  blockShift: i32;
  /** The bytes that follow each block's codes, if its scales and zeros lie there. All blocks are then whole. */
  gap: i32;
  /** From one block's scales or zeros to the next. */
  blockBytes: i32;
  /** The 16 float32 that 4-bit codes choose from, or 0 if codes stand for themselves. */
  table: usize;
}

export function describe_codes(
  at: usize,
  first: usize,
  bits: i32,
  pairs: i32,
  scales: usize,
  zeros: usize,
  blocks: i32,
  blockShift: i32,
  gap: i32,
  table: usize,
): void {
  const codes = changetype<Codes>(at);
  codes.first = first;
  codes.bits = bits;
  codes.pairs = pairs;
  codes.scales = scales;
  codes.zeros = zeros;
  codes.blocks = blocks;
  codes.blockShift = blockShift;
  codes.gap = gap;
  codes.blockBytes = gap ? gap + (16 << blockShift) : 32 << panelShift(codes);
  codes.table = table;
}

/** A strip has 2 to this power panels. */
export function panelShift(codes: Codes): i32 {
  return 3 - ctz(codes.bits);
}

/**
 * Whether a lone row reads four streams. Some processors fetch too little of one ahead to hide the wait behind the
 * arithmetic, and others take long to start on each. src/runtime/streams.ts finds out, and sets this word.
 */
export function splitsStreams(): bool {
  return load<i32>(60) !== 0;
}

/** How many panels apart a lone row's streams of whole strips start. */
export function streamsApart(codes: Codes, panels: i32): i32 {
  const shift = panelShift(codes);
  return splitsStreams() ? (((panels >> shift) + 3) >> 2) << shift : panels;
}

export function pairAt(codes: Codes, panel: i32, pair: i32): usize {
  const strip = panel >> panelShift(codes);
  return (
    codes.first + 16 * (strip * codes.pairs + pair) + codes.gap * (strip * codes.blocks + (pair >> codes.blockShift))
  );
}

/** Of a stretch that starts a block, how many pairs follow each other without a gap. */
export function unbroken(codes: Codes, pairs: i32): i32 {
  return codes.gap ? 1 << codes.blockShift : pairs;
}

export function fieldMask(codes: Codes): i32 {
  return (1 << codes.bits) - 1;
}

/** Where a panel's first field lies in each half of a lane. */
export function fieldShift(codes: Codes, panel: i32): i32 {
  return (2 * codes.bits * panel) & 15;
}

/** How far into the scales or the zeros those of a panel and a pair of rows are. */
export function blockOffset(codes: Codes, panel: i32, pair: i32): usize {
  const shift = panelShift(codes);
  const block = (panel >> shift) * codes.blocks + (pair >> codes.blockShift);
  return block * codes.blockBytes + 32 * (panel & ((1 << shift) - 1));
}

/** `shift` is where the panel's first field lies. It is best a constant, like `bits`: shifts by those cost less. */
function widenFields(bits: i32, shift: i32, from: usize, run: i32, gap: i32, to: usize, end: usize): void {
  // The top bit of each field, but for the top one of 4 bits, which is signed already.
  const flipped = i16x8.splat(<i16>(bits === 8 ? 0x8080 : bits === 4 ? 0x0888 : 0xaaaa));
  do {
    const stop = to + 32 * run;
    do {
      const fields = v128.xor(v128.load(from), flipped);
      const right = shift + 2 * bits === 16 ? fields : i16x8.shl(fields, 16 - shift - 2 * bits);
      v128.store(to, i16x8.shr_s(i16x8.shl(fields, 16 - shift - bits), 16 - bits));
      v128.store(to, i16x8.shr_s(right, 16 - bits), 16);
      to += 32;
      from += 16;
    } while (to !== stop);
    from += gap;
  } while (to !== end);
}

/** Into pairs of int16, less the middle code. */
export function widen_codes_i16(codes: Codes, panel: i32, pair: i32, pairs: i32, to: usize): void {
  const from = pairAt(codes, panel, pair);
  const end = to + 32 * pairs;
  const shift = fieldShift(codes, panel);
  const run = unbroken(codes, pairs);
  const gap = codes.gap;
  if (codes.bits === 8) inline.always(widenFields(8, 0, from, run, gap, to, end));
  else if (codes.bits === 2) inline.always(widenFields(2, shift, from, run, gap, to, end));
  else if (shift) inline.always(widenFields(4, 8, from, run, gap, to, end));
  else inline.always(widenFields(4, 0, from, run, gap, to, end));
}

function real(fields: v128, mask: v128, zeros: v128, scales: v128): v128 {
  return f32x4.mul(f32x4.sub(f32x4.convert_i32x4_s(v128.and(fields, mask)), zeros), scales);
}

/** Into float32, for pairs within one block. */
export function widen_codes_f32(codes: Codes, panel: i32, pair: i32, pairs: i32, to: usize): void {
  const offset = blockOffset(codes, panel, pair);
  const mask = i32x4.splat(fieldMask(codes));
  const middle = f32x4.splat(<f32>(1 << (codes.bits - 1)));
  const leftZeros = codes.zeros ? f32x4.add(middle, v128.load(codes.zeros + offset)) : middle;
  const rightZeros = codes.zeros ? f32x4.add(middle, v128.load(codes.zeros + offset, 16)) : middle;
  const leftScales = v128.load(codes.scales + offset);
  const rightScales = v128.load(codes.scales + offset, 16);
  const leftShift = fieldShift(codes, panel);
  const rightShift = leftShift + codes.bits;
  let from = pairAt(codes, panel, pair);
  const end = to + 64 * pairs;
  do {
    const left = i32x4.shr_u(v128.load(from), leftShift);
    const right = i32x4.shr_u(v128.load(from), rightShift);
    v128.store(to, real(left, mask, leftZeros, leftScales));
    v128.store(to, real(right, mask, rightZeros, rightScales), 16);
    v128.store(to, real(i32x4.shr_u(left, 16), mask, leftZeros, leftScales), 32);
    v128.store(to, real(i32x4.shr_u(right, 16), mask, rightZeros, rightScales), 48);
    to += 64;
    from += 16;
  } while (to !== end);
}

/** The same for codes that choose from a table, which is given as four vectors that each hold one byte of every entry. */
export function widen_choices_f32(codes: Codes, panel: i32, pair: i32, pairs: i32, to: usize): void {
  const scales = codes.scales + blockOffset(codes, panel, pair);
  const leftScales = v128.load(scales);
  const rightScales = v128.load(scales, 16);
  const plane0 = v128.load(codes.table);
  const plane1 = v128.load(codes.table, 16);
  const plane2 = v128.load(codes.table, 32);
  const plane3 = v128.load(codes.table, 48);
  const mask = i8x16.splat(15);
  let from = pairAt(codes, panel, pair);
  const shift = fieldShift(codes, panel);
  const end = to + 64 * pairs;
  do {
    const left = i16x8.shr_u(v128.load(from), shift);
    const right = i16x8.shr_u(left, 4);
    const inOrder = i8x16.shuffle(left, right, 0, 4, 8, 12, 16, 20, 24, 28, 2, 6, 10, 14, 18, 22, 26, 30);
    const choices = v128.and(inOrder, mask);
    const byte0 = i8x16.swizzle(plane0, choices);
    const byte1 = i8x16.swizzle(plane1, choices);
    const byte2 = i8x16.swizzle(plane2, choices);
    const byte3 = i8x16.swizzle(plane3, choices);
    storeRow(to, earlyBytes(byte0, byte1), earlyBytes(byte2, byte3), leftScales, rightScales);
    storeRow(to + 32, lateBytes(byte0, byte1), lateBytes(byte2, byte3), leftScales, rightScales);
    to += 64;
    from += 16;
  } while (to !== end);
}

function earlyBytes(a: v128, b: v128): v128 {
  return i8x16.shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

function lateBytes(a: v128, b: v128): v128 {
  return i8x16.shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

function storeRow(to: usize, lows: v128, highs: v128, leftScales: v128, rightScales: v128): void {
  v128.store(to, f32x4.mul(i16x8.shuffle(lows, highs, 0, 8, 1, 9, 2, 10, 3, 11), leftScales));
  v128.store(to, f32x4.mul(i16x8.shuffle(lows, highs, 4, 12, 5, 13, 6, 14, 7, 15), rightScales), 16);
}
