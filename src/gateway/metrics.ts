import { Counter, Gauge, Registry } from 'prom-client';
import { ACTOR_NAMES, type ActorName } from '../runtime/actor.js';
import type { Services } from './services.js';

/** Every figure is read when it is scraped, so the hot path pays nothing for this. */
export function createRegistry({ connections, fanOut, generation, counters }: Services): Registry {
  const registry = new Registry();
  const common = { registers: [] };

  const total = (name: string, help: string, read: () => number): void => {
    const counter: Counter = new Counter({
      ...common,
      name: `boardcast_${name}_total`,
      help,
      collect: () => (counter.reset(), counter.inc(read())),
    });
    registry.registerMetric(counter);
  };
  const level = (name: string, help: string, read: () => number): void => {
    const collect = (): void => gauge.set(read());
    const gauge: Gauge = new Gauge({ ...common, name: `boardcast_${name}`, help, collect });
    registry.registerMetric(gauge);
  };
  const perActor = (name: string, help: string, read: (actor: ActorName) => number): void => {
    const gauge: Gauge = new Gauge({
      ...common,
      name: `boardcast_${name}`,
      help,
      labelNames: ['actor'],
      collect: () => ACTOR_NAMES.forEach((actor) => gauge.set({ actor }, read(actor))),
    });
    registry.registerMetric(gauge);
  };

  level('connections', 'Open WebSocket and SSE connections', () => connections.size);
  level('subscriptions', 'Subscriptions on all connections', () => fanOut.size);
  level('catching_up', 'Subscriptions that are not live', () => fanOut.catchingUp);
  level('unsent_bytes', 'Memory held by unsent bytes', () => connections.plumbing.backlog.bytes);
  total('generations', 'Advances of the generation', () => generation.count());
  total('snapshot_reads', 'Passes in which the builder read', () => counters.get('snapshotReads'));
  total('feed_reads', 'Reads of the store for the event feed', () => counters.get('feedReads'));
  total('lagged', 'Subscribers moved to catch-up for reading slowly', () => fanOut.laggedTotal);
  perActor('mailbox_depth', 'Calls sent to an actor and not yet received', (actor) =>
    counters.mailboxDepth(actor),
  );
  perActor('event_loop_delay_seconds', "How late an actor's last timer ran", (actor) => {
    return counters.get(`${actor}.loopDelayMicroseconds`) / 1e6;
  });
  return registry;
}
