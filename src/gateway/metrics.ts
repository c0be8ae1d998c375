import { Counter, Gauge, Registry } from 'prom-client';
import { ACTOR_NAMES } from '../contracts/actors.js';
import { STAGE_NAMES } from '../contracts/counters.js';
import type { Services } from './services.js';

/** One figure, or one for each value of a label. */
type Reading = () => number | [labels: Record<string, string>, value: number][];

const perActor = readingsBy('actor', ACTOR_NAMES);
const perStage = readingsBy('stage', STAGE_NAMES);

/** Every figure is read when it is scraped, so the hot path pays nothing for this. */
export function createRegistry(services: Services): Registry {
  const { connections, fanOut, generation, counters, stats } = services;
  const registry = new Registry();
  const add = (
    Kind: typeof Counter | typeof Gauge,
    name: string,
    help: string,
    read: Reading,
  ): void => {
    const collect = (): void => {
      const reading = read();
      metric.reset();
      if (typeof reading === 'number') metric.inc(reading);
      else for (const [labels, value] of reading) metric.inc(labels, value);
    };
    const labelNames: string[] = ['actor', 'stage'];
    const metric = new Kind({ name, help, labelNames, collect, registers: [registry] });
  };
  const total = (name: string, help: string, read: Reading): void =>
    add(Counter, `boardcast_${name}_total`, help, read);
  const level = (name: string, help: string, read: Reading): void =>
    add(Gauge, `boardcast_${name}`, help, read);
  const bumps = (): number => generation.count('board') + generation.count('journal');

  level('connections', 'Open WebSocket and SSE connections', () => connections.size);
  level('subscriptions', 'Subscriptions on all connections', () => fanOut.size);
  level('catching_up', 'Subscriptions that are not live', () => fanOut.catchingUp);
  level('unsent_bytes', 'Memory held by unsent bytes', () => connections.plumbing.backlog.bytes);
  total('generations', 'Advances of the generation', () => generation.count());
  total('snapshot_reads', 'Passes in which the builder read', () => counters.get('snapshotReads'));
  total('feed_reads', 'Reads of the store for the event feed', () => counters.get('feedReads'));
  total('lagged', 'Subscribers moved to catch-up for reading slowly', () => fanOut.laggedTotal);
  total('bumps', 'Advances of the generation by a write', bumps);
  level('bumps_per_wake', 'Writes that shared one pass, on average since the start', () => {
    return bumps() / Math.max(1, counters.get('wake.runs'));
  });
  total(
    'stage_runs',
    'Runs of each stage of a change',
    perStage((stage) => counters.ofStage(stage, stats).runs),
  );
  total(
    'stage_seconds',
    'Time that those runs took',
    perStage((stage) => counters.ofStage(stage, stats).totalMs / 1000),
  );
  level(
    'mailbox_depth',
    'Messages sent to an actor and not yet received',
    perActor((actor) => stats(actor).mailboxDepth),
  );
  level(
    'event_loop_delay_seconds',
    "How late an actor's last timer ran",
    perActor((actor) => stats(actor).loopDelayMs / 1000),
  );
  total(
    'busy_seconds',
    "Time in which an actor's event loop was not waiting",
    perActor((actor) => stats(actor).busyMs / 1000),
  );
  add(Counter, 'process_cpu_seconds_total', 'User and system time of all threads', () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  add(Gauge, 'process_resident_memory_bytes', 'Resident memory', () => process.memoryUsage.rss());
  return registry;
}

function readingsBy<Value extends string>(
  label: string,
  values: readonly Value[],
): (read: (value: Value) => number) => Reading {
  return (read) => () => values.map((value) => [{ [label]: value }, read(value)]);
}
