// WebAssembly cannot ask for memory ahead of its use, but a processor fetches ahead of a steady stream of reads. So
// while tiles work on some weights, they read through those that follow: one byte every few steps, for nothing.
// The same reads in bursts would wait for memory as long as the product does.

/** Where to read `bytes` ahead of the `bytes` at `own`. That is `own` itself where the memory ends too soon. */
export function following(own: usize, bytes: usize): usize {
  return (<u64>own + 2 * <u64>bytes) >> 16 < <u64>memory.size() ? own + bytes : own;
}

/** From one read to the next, in a tile that is to pass `bytes` and reads at every eighth of its `words`. */
export function paceOf(bytes: usize, words: i32): usize {
  return bytes / ((words + 7) >> 3);
}

/** Gives the next place. The read is kept because it could trap. */
export function readAhead(at: usize, pace: usize): usize {
  load<u8>(at);
  return at + pace;
}
