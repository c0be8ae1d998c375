import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

/** Repeats each step in a loop of its own, with a rising number, until `stop` is called. */
export function keepDoing(steps, { pauseMs = 0 } = {}) {
  let isStopped = false;
  let count = 0;
  const loops = Promise.all(
    steps.map(async (step) => {
      while (!isStopped) {
        const hasFailed = (await step(++count)) === false;
        if (hasFailed || pauseMs > 0) await sleep(pauseMs || 10);
      }
    }),
  );
  const stop = () => {
    isStopped = true;
    return loops;
  };
  // A failed step is reported by `stop`.
  loops.catch(() => (isStopped = true));
  onTestFinished(() => void (isStopped = true));
  return { stop };
}

export async function wholeFeed(api) {
  const events = [];
  for (let after = 0; ;) {
    const page = await api.call('events/list', { after, limit: 10_000 });
    events.push(...page.events);
    if (page.lag === 0) return events;
    after = page.lastOffset;
  }
}

export async function allTickets(api) {
  const tickets = [];
  let after;
  do {
    const page = await api.call('tickets/list', { after, limit: 1_000 });
    tickets.push(...page.tickets);
    after = page.next;
  } while (after);
  return tickets;
}
