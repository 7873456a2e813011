// Loading an artifact, and the model that results.

import { during, fail } from "../base/error.js";
import { warnUnknownOptions } from "../base/options.js";
import type { Value } from "../base/tensor.js";
import type { Head } from "../formats/artifact/read.js";
import { startExecutor } from "./executor.js";
import { HostCalls } from "./host-calls.js";
import { type Inputs, inputChecker } from "./inputs.js";
import type { Machine } from "./machine.js";
import { checkCount, type LoadOptions, openArtifact, type Pieces, withMachine } from "./open.js";
import { chosenOutputs, type Ports, portsOf, resultNamer } from "./ports.js";
import { profileSteps, type StepProfile } from "./profile.js";
import type { Source } from "./source.js";
import { choosingStreams } from "./streams.js";
import { putTogether } from "./values.js";
import { Residence } from "./vm/resident.js";

export type { LoadOptions } from "./open.js";

export interface RunOptions {
  /** The outputs that stay in the model's memory, to be passed back as inputs. `true` means each that is a `cache`. */
  readonly resident?: boolean | readonly string[];
}

export interface ProfileOptions {
  readonly runs?: number;
}

export interface ModelInfo extends Ports {
  /** How many threads the model really has. */
  readonly threads: number;
}

export interface Model extends ModelInfo {
  /** The result is the caller's own: later runs do not change it. */
  run(inputs?: Inputs, options?: RunOptions): Value;
  /** The same, by the names in `outputs`. */
  runNamed(inputs?: Inputs, options?: RunOptions): Record<string, Value>;
  /** Runs the model `runs` times, and gives the mean cost of each step. */
  profile(inputs?: Inputs, options?: ProfileOptions): StepProfile[];
  /** The size of the model's WebAssembly memory, which grows with the largest run so far. */
  readonly memoryBytes: number;
  /** Frees memory and ends worker threads. */
  dispose(): void;
}

export function runsOf(options: ProfileOptions | undefined): number {
  warnUnknownOptions("profile", options, ["runs"]);
  checkCount("runs", options?.runs);
  return options?.runs ?? 1;
}

function start(machine: Machine, head: Head, { host = {}, maxSteps }: LoadOptions) {
  const [keeper, calls] = [new Residence(machine), new HostCalls(machine, host)];
  const execute = choosingStreams(
    machine.memory,
    startExecutor(machine, head, { maxSteps, keeper, callExternal: calls.external }),
  );
  return { machine, keeper, calls, execute };
}

function modelOf(started: ReturnType<typeof start>, head: Head): Model {
  // The memory is reached only through this, so a disposed model costs nothing even while it is held.
  let running: typeof started | undefined = started;
  const use = () => (running?.calls.idleMachine ? running : fail("the model has been disposed"));
  const [ports, check, named] = [portsOf(head), inputChecker(head.signature), resultNamer(head.signature)];
  const run = (inputs?: Inputs, options?: RunOptions) =>
    during("run", () => {
      warnUnknownOptions("run", options, ["resident"]);
      const stays = options?.resident ? chosenOutputs(ports, options.resident) : undefined;
      return putTogether(use().execute(check(inputs), stays));
    });
  return {
    ...ports,
    threads: started.machine.threads,
    run,
    runNamed: (inputs, options) => named(run(inputs, options)),
    profile: (inputs, options) => profileSteps(use().machine, runsOf(options), () => run(inputs)),
    get memoryBytes() {
      return running?.machine.memory.bytes.length ?? 0;
    },
    dispose() {
      if (!running) return;
      use().machine.dispose();
      running.keeper.dispose();
      running = undefined;
    },
  };
}

export function startModel(head: Head, pieces: Pieces, options: LoadOptions): Promise<Model> {
  return withMachine(head, pieces, options, (machine) => modelOf(start(machine, head, options), head));
}

export function load(source: Source, options: LoadOptions = {}): Promise<Model> {
  return openArtifact("load", source, options, (head, pieces) => startModel(head, pieces, options));
}
