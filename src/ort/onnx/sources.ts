// A model's files, and how they are kept for a later compilation without holding its weights twice.

import type { FileType } from "onnxruntime-common";
import type { Model } from "../../frontends/onnx/format/model.js";
import { isNodeLike } from "../../runtime/node-host.js";
import type { Contents } from "../compiler/job.js";
import { isPath, readFile } from "../files.js";

export interface ModelFile {
  readonly name: string;
  /** Where the bytes came from. */
  readonly file: FileType;
  readonly bytes: Uint8Array;
}

/** Up to this size, a copy costs too little to matter. */
const SMALL_BYTES = 2 ** 23;

/** A browser may move a Blob to disk. Node holds one in memory, so there the caller's file or bytes have to last. */
function setAside({ file, bytes }: ModelFile): FileType {
  if (bytes.length <= SMALL_BYTES) return new Uint8Array(bytes);
  if (file instanceof Blob || isPath(file)) return file;
  return isNodeLike() || !(bytes.buffer instanceof ArrayBuffer) ? bytes : new Blob([bytes as Uint8Array<ArrayBuffer>]);
}

export class Sources {
  /** The model, and then its data files. */
  private files: readonly (ModelFile | Omit<ModelFile, "bytes">)[];

  constructor(
    files: readonly ModelFile[],
    private parsed?: Model,
  ) {
    this.files = files;
  }

  async read(): Promise<Contents> {
    const [[name, model], ...data] = await Promise.all(
      this.files.map(
        async (one) => [one.name, "bytes" in one ? one.bytes : await readFile(one.file, one.name)] as const,
      ),
    );
    return { name, model, parsed: this.parsed, externalData: new Map(data) };
  }

  /** Called when the session has been created. Unless they are `wanted`, the files cannot be read again. */
  settle(wanted: boolean): void {
    this.parsed = undefined;
    this.files = wanted
      ? this.files.map((one) => ("bytes" in one ? { name: one.name, file: setAside(one) } : one))
      : [];
  }
}
