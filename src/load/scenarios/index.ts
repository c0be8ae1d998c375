// What the writers do: each scenario's workload, and the rows that fill a board first.
import { stampedIntent } from '../digest.js';
import type { FILLINGS, Plan, ScenarioName } from '../plan.js';
import { Claiming, Locking } from './claims.js';
import { Appending } from './feed.js';
import { type Agent, payloadOf, type Script, type Workload } from './scenario.js';
import { Scripted } from './script.js';
import { Ticketing } from './tickets.js';

export function workloadOf(
  name: ScenarioName,
  plan: Plan,
  agents: Agent[],
  script: Script | undefined,
): Workload {
  const payload = payloadOf(plan);
  switch (name) {
    case 'announce':
    case 'reconnect':
      return {
        async act({ id, call }, stampMs) {
          await call('peers/announce', { ...id, intent: stampedIntent(stampMs, payload) });
        },
      };
    case 'claims':
      return new Claiming(plan, agents);
    case 'lock':
      return new Locking(plan, agents);
    case 'tickets':
      return new Ticketing(payload);
    case 'feed':
      return new Appending(plan, agents);
    case 'script':
      return new Scripted(plan, agents, script as Script);
  }
}

const ROWS_AT_ONCE = 200;
/** Filled claims are shared among so many agents, and outlast any run. */
const HOLDERS = 100;
const LEASE_SECONDS = 24 * 3_600;

/** Yields the calls that fill an agent's project, a batch at a time. */
export function* fill(
  { id, call }: Agent,
  plan: Plan,
  nameOf: (number: number) => string,
): Iterable<() => Promise<unknown>> {
  const adders: Record<(typeof FILLINGS)[number], (number: number) => Promise<unknown>> = {
    claims: (number) =>
      call('claims/acquire', {
        ...id,
        agent: nameOf(number % HOLDERS),
        paths: [`filled/part-${number % 100}/${number}.ts`],
        intent: `Filled claim ${number}`,
        ttlSeconds: LEASE_SECONDS,
      }),
    tickets: (number) => call('tickets/create', { ...id, title: `Filled ticket ${number}` }),
    peers: (number) =>
      call('peers/announce', { ...id, agent: nameOf(number), intent: `Filled peer ${number}` }),
    events: (number) =>
      call('events/append', { ...id, events: [{ kind: 'app.filled', data: { number } }] }),
  };
  for (const [what, count] of Object.entries(plan.fill ?? {})) {
    const add = adders[what as keyof typeof adders];
    for (let start = 0; start < count; start += ROWS_AT_ONCE) {
      const length = Math.min(ROWS_AT_ONCE, count - start);
      yield () => Promise.all(Array.from({ length }, (_, index) => add(start + index)));
    }
  }
}
