import { Counter, Gauge, type Metric, Registry } from 'prom-client';
import { ignore } from '../common/log.js';
import { MANIFEST } from '../common/package.js';
import { ACTOR_NAMES, type JournalRef } from '../contracts/actors.js';
import { type JournalGauges, STAGE_NAMES } from '../contracts/counters.js';
import {
  byName,
  type SchedulerTimes,
  schedulerTimes,
  type ThreadTable,
  usableCores,
} from '../contracts/threads.js';
import { finishesWithin, systemClock } from '../runtime/index.js';
import type { Services } from './services.js';
import { BOUNDS_MS, type Histogram } from './timings.js';

/** One figure, or one for each value of a label. */
type Collector = () => Figures | Promise<Figures>;
type Figures = number | Labelled<number>[];
type Labelled<Value> = [labels: Record<string, string>, value: Value];

/** Each takes its values from a list in the source, and never from a caller. */
const LABELS = ['actor', 'stage', 'thread', 'operation', 'outcome', 'version'];
/** A stuck journal costs a scrape its own figures, and not the others'. */
const JOURNAL_ANSWERS_WITHIN_MS = 1_000;

const perActor = collectorsBy('actor', ACTOR_NAMES);
const perStage = collectorsBy('stage', STAGE_NAMES);

/** Every figure is read when it is scraped. Nothing is counted for a socket. */
export function createRegistry(services: Services): Registry {
  const { connections, fanOut, generation, counters, stats, dispatcher } = services;
  const { timings } = dispatcher;
  const registry = new Registry();
  const add = (
    Kind: typeof Counter | typeof Gauge,
    name: string,
    help: string,
    read: Collector,
  ): void => {
    const collect = async (): Promise<void> => {
      const figures = await read();
      metric.reset();
      if (typeof figures === 'number') metric.inc(figures);
      else for (const [labels, value] of figures) metric.inc(labels, value);
    };
    const metric = new Kind({ name, help, labelNames: LABELS, collect, registers: [registry] });
  };
  const total = (name: string, help: string, read: Collector): void =>
    add(Counter, `boardcast_${name}_total`, help, read);
  const level = (name: string, help: string, read: Collector): void =>
    add(Gauge, `boardcast_${name}`, help, read);
  const histogram = (name: string, help: string, read: () => Labelled<Histogram>[]): void =>
    registry.registerMetric(histogramMetric(`boardcast_${name}_seconds`, help, read));
  const perOperation = (part: 'durations' | 'waits') => (): Labelled<Histogram>[] =>
    Array.from(timings.calls, ([operation, its]): Labelled<Histogram> => [
      { operation },
      its[part],
    ]).filter(([, { counts }]) => counts.some(Boolean));
  const ofJournal = journalCollectors(services.neighbours.journal);
  const bumps = (): number => generation.count('board') + generation.count('journal');

  level('connections', 'Open WebSocket and SSE connections', () => connections.size);
  level('subscriptions', 'Subscriptions on all connections', () => fanOut.size);
  level('catching_up', 'Subscriptions that are not live', () => fanOut.catchingUp);
  level('unsent_bytes', 'Memory held by unsent bytes', () => connections.plumbing.unsent.bytes);
  total('generations', 'Advances of the generation', () => generation.count());
  total('snapshot_reads', 'Passes in which the builder read', () => counters.get('snapshotReads'));
  total('feed_reads', 'Reads of the store for the event feed', () => counters.get('feedReads'));
  total('lagged', 'Subscribers moved to catch-up for reading slowly', () => fanOut.laggedTotal);
  total(
    'writer_writes',
    'Socket writes that a writer thread made',
    () => services.writers.writesTotal,
  );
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
  total(
    'actor_restarts',
    'Times that an actor was started again',
    perActor((actor) => stats(actor).restarts),
  );
  total(
    'thread_running_seconds',
    'Time in which a thread had a core',
    threadCollector(services.threads, 'runningSeconds'),
  );
  total(
    'thread_waiting_seconds',
    'Time in which a thread had work, and no core',
    threadCollector(services.threads, 'waitingSeconds'),
  );
  level('cores', 'Cores that the server may use', usableCores);
  histogram('change_to_socket', "From a pass's oldest write to its last socket", () => [
    [{}, timings.changes],
  ]);
  histogram('call_duration', 'Calls that did not ask to wait', perOperation('durations'));
  histogram('waiting_call_duration', 'Calls with waitSeconds', perOperation('waits'));
  total('calls', 'Answered calls', () =>
    [...timings.calls].flatMap(([operation, { outcomes }]) =>
      Array.from(outcomes, ([outcome, count]): Labelled<number> => [{ operation, outcome }, count]),
    ),
  );
  level('unanswered_calls', 'Calls under way, waiting ones too', () => dispatcher.unanswered);
  level(
    'claim_waiters',
    'Requests queued for a claim, in all projects',
    ofJournal(({ waiters }) => waiters),
  );
  level(
    'longest_claim_queue',
    'Requests queued for one lock or path, in the project with the most',
    ofJournal(({ longestQueue }) => longestQueue?.waiters ?? 0),
  );
  level(
    'consumer_lag_events',
    'Events after the commit of the consumer that is furthest behind',
    ofJournal(({ consumerLag }) => consumerLag),
  );
  level(
    'store_bytes',
    "The size of the store's file",
    ofJournal(({ storeBytes }) => storeBytes),
  );
  level('build_info', 'Always 1', () => [[{ version: MANIFEST.version }, 1]]);
  add(Counter, 'process_cpu_seconds_total', 'User and system time of all threads', () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  add(Gauge, 'process_resident_memory_bytes', 'Resident memory', () => process.memoryUsage.rss());
  return registry;
}

/** The figures of one scrape share one call, and so do scrapes while that is unanswered. */
function journalCollectors(
  journal: JournalRef,
): (pick: (gauges: JournalGauges) => number) => Collector {
  let asking: Promise<JournalGauges | void> | undefined;
  return (pick) => async () => {
    const asked = (asking ??= journal
      .gauges()
      .catch(ignore)
      .finally(() => (asking = undefined)));
    const gauges =
      (await finishesWithin(systemClock, JOURNAL_ANSWERS_WITHIN_MS, asked)) && (await asked);
    return gauges ? pick(gauges) : [];
  };
}

/** A name's total runs on when its thread ends, and another takes the name. */
function threadCollector(table: ThreadTable, figure: keyof SchedulerTimes): Collector {
  const totals = new Map<string, number>();
  let counted = new Map<number, number>();
  return () => {
    const living = table.list().flatMap((thread) => {
      const seconds = schedulerTimes(thread.taskId)?.[figure];
      return seconds === undefined ? [] : [{ ...thread, seconds }];
    });
    for (const [name, { id, seconds }] of byName(living))
      totals.set(name, (totals.get(name) ?? 0) + seconds - (counted.get(id) ?? 0));
    counted = new Map(living.map(({ id, seconds }) => [id, seconds]));
    return Array.from(totals, ([thread, seconds]) => [{ thread }, seconds]);
  };
}

/** The library's own histogram can't be handed counts, but its registry takes whatever has `get`. */
function histogramMetric(name: string, help: string, read: () => Labelled<Histogram>[]): Metric {
  const valuesOf = ([labels, { counts, totalMs }]: Labelled<Histogram>): object[] => {
    let count = 0;
    const buckets = BOUNDS_MS.map((boundMs, index) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: boundMs === Infinity ? '+Inf' : boundMs / 1000 },
      value: (count += counts[index] as number),
    }));
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: totalMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ];
  };
  const get = (): object => ({ name, help, type: 'histogram', values: read().flatMap(valuesOf) });
  return { name, get } as unknown as Metric;
}

function collectorsBy<Value extends string>(
  label: string,
  values: readonly Value[],
): (read: (value: Value) => number) => Collector {
  return (read) => () => values.map((value) => [{ [label]: value }, read(value)]);
}
