import { stampedIntent } from '../digest.js';
import type { ScenarioName } from '../plan.js';
import { Claiming, Locking } from './claims.js';
import { Appending } from './feed.js';
import type { Scenario, Workload } from './scenario.js';
import { Ticketing } from './tickets.js';

const announcing: Workload = {
  async act({ id, call }, stampMs) {
    await call('peers/announce', { ...id, intent: stampedIntent(stampMs) });
  },
};

export const SCENARIOS: Record<ScenarioName, Scenario> = {
  announce: { follow: 'blackboard', create: () => announcing },
  claims: {
    follow: 'blackboard',
    brief: true,
    isSerial: true,
    create: (...given) => new Claiming(...given),
  },
  lock: {
    follow: 'blackboard',
    brief: true,
    isSerial: true,
    create: (...given) => new Locking(...given),
  },
  tickets: { follow: 'tickets', isSerial: true, create: () => new Ticketing() },
  feed: { follow: 'events', create: (...given) => new Appending(...given) },
  reconnect: { follow: 'blackboard', cuts: true, create: () => announcing },
};
