// Bringing rows that lie apart into the processor's cache.

/** Whether runs of this many bytes are too short and too far apart for a processor to follow. */
export function isScattered(run: i32, stride: i32): bool {
  return stride >= 1024 && run < min(stride, 2048);
}

/** Reads a byte of each cache line that holds one of a row's first 256. A row need not start on a line. */
function touch(at: usize, stride: i32, count: i32, last: i32): i32 {
  let seen = 0;
  do {
    seen |= load<u8>(at) | load<u8>(at + min(64, last)) | load<u8>(at + min(128, last));
    seen |= load<u8>(at + min(192, last)) | load<u8>(at + last);
    at += stride;
  } while (--count);
  return seen;
}

/**
 * Brings rows into the cache. WebAssembly has no prefetch, but a loop of nothing but loads keeps far more misses under
 * way than the products do. Rows go in order, and each load has one stride, which a processor can follow. What it gives
 * means nothing, and only keeps the loads from being dropped.
 */
export function attention_fetch(rows: usize, stride: i32, count: i32, bytes: i32): i32 {
  let seen = 0;
  for (; bytes >= 256; bytes -= 256, rows += 256) seen |= inline.always(touch(rows, stride, count, 255));
  return bytes ? seen | touch(rows, stride, count, bytes - 1) : seen;
}
