// From a job to a running program, by the shortest way: the cache, a worker if this thread draws a page, or here.

import { RelayError } from "../../base/error.js";
import type { Source } from "../../runtime/source.js";
import { type Channel, startWorker } from "../../runtime/workers/channel.js";
import type { Answer, Compiled, Job } from "../compiler/job.js";
import { ModelProgram, type Program, startArtifact } from "../program.js";
import { isPage, type Placement } from "../settings.js";
import { entriesFor } from "./cache.js";

const download = () => import("../compiler/portable.js");

let compiler: ReturnType<Awaited<ReturnType<typeof download>>["makeCompiler"]> | undefined;

async function compilerHere() {
  const { makeCompiler } = await download();
  compiler ??= makeCompiler();
  return compiler;
}

/** Gives nothing where the worker cannot run, as under a policy that forbids `blob:` workers. */
async function askWorker(job: Job): Promise<Answer | undefined> {
  const source = `(${(await download()).makeCompiler})().serveJobs()`;
  let channel: Channel<Job> | undefined;
  const answer = await new Promise<Answer | undefined>((settle) => {
    const giveUp = () => settle(undefined);
    startWorker<Job, Answer | undefined>(source, {}, settle, giveUp)
      .then((started) => {
        channel = started;
        // Cloning a graph would hold up the page for longer than the worker takes to read it.
        started.post({ ...job, parsed: undefined });
      })
      .catch(giveUp);
  });
  channel?.terminate();
  return answer;
}

async function makeArtifact(job: Job): Promise<Compiled<Uint8Array>> {
  const answer = (isPage() && (await askWorker(job))) || (await (await compilerHere()).toArtifact(job));
  if ("diagnostics" in answer) throw new RelayError(answer.diagnostics);
  return answer;
}

export interface Destination extends Placement {
  readonly cache?: string | false;
  readonly relaxedSimd?: boolean;
}

export async function compileJob(
  task: Job,
  { cache, relaxedSimd, ...placement }: Destination,
): Promise<Compiled<Program>> {
  const job = { ...task, relaxedSimd };
  const start = (artifact: Source) => startArtifact(artifact, job.name, placement);
  const entries = await entriesFor(job, cache);
  for (const [variant, entry] of entries.entries()) {
    // An entry that is missing or damaged, which the artifact's checksum shows, is made again.
    const result = await entry
      .find()
      .then(start)
      .catch(() => undefined);
    if (result) return { variant, result };
  }
  if (!entries.length && !isPage()) {
    // With no artifact in between, the weights are in memory once less.
    const { threads, workerUrl } = placement;
    const { variant, result } = await (await compilerHere()).toModel(job, { threads, workerUrl });
    return { variant, result: new ModelProgram(result) };
  }
  const { variant, result: artifact } = await makeArtifact(job);
  const [result] = await Promise.all([start(artifact), entries[variant]?.write(artifact).catch(() => {})]);
  return { variant, result };
}
