import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

export const boardAt = async (at) => (await at.call('blackboard/get')).blackboard;

export const eventsAt = async (at) => (await at.call('events/list', { limit: 10_000 })).events;

export const untilComplete = (at) =>
  expect
    .poll(async () => (await boardAt(at)).complete, { timeout: 45_000, interval: 50 })
    .toBe(true);

/** On a busy machine a short timeout can be missed, and a client then tries again. */
export async function insist(at, name, input) {
  let answer;
  const status = async () => (answer = await at.attempt(name, input)).status;
  await expect.poll(status, { timeout: 45_000 }).not.toBe(503);
  return answer;
}

/** Thirty agents ask for one path. One gets it, and the others are told who. */
export async function checkRace(ats) {
  const ask = (_, number) => {
    const input = { agent: `agent-${number}`, requestId: 'race', paths: ['a.ts'] };
    return insist(ats[number % ats.length], 'claims/acquire', input);
  };
  const answers = await Promise.all(Array.from({ length: 30 }, ask));
  const winners = answers.filter(({ status }) => status === 200);
  expect(winners).toHaveLength(1);
  const { claim } = winners[0].body;
  for (const { body } of answers.filter(({ status }) => status !== 200)) {
    expect(body.error).toMatchObject({ code: 'claim_conflict', details: { holders: [claim] } });
  }
  for (const at of ats) expect((await boardAt(at)).claims).toEqual([claim]);
}

/** Two writers on each server. Like real clients, they retry a 503 with the same `requestId`. */
export function startWriters(ats) {
  const acknowledged = new Map();
  let isStopped = false;
  const write = async (agent, home) => {
    for (let number = 0; !isStopped && number < 1_000; number += 1) {
      const subject = `${agent}/${number}`;
      const input = { agent, requestId: subject, events: [{ kind: 'app.step', subject }] };
      for (let tries = 0; !acknowledged.has(subject); tries += 1) {
        if (tries > 1_000) throw new Error(`${subject} was never acknowledged`);
        const at = ats[(home + tries) % ats.length];
        const { status, body } = await at
          .attempt('events/append', input)
          .catch(() => ({ status: 503 }));
        if (status === 200) acknowledged.set(subject, body.offsets[0]);
        else if (status === 503) await sleep(50);
        else throw new Error(`${subject} gave ${JSON.stringify(body)}`);
      }
    }
  };
  const writers = Promise.all([...ats, ...ats].map((_at, index) => write(`w${index}`, index)));
  return {
    async untilMore(count) {
      const goal = acknowledged.size + count;
      await expect.poll(() => acknowledged.size, { timeout: 45_000 }).toBeGreaterThan(goal);
    },
    /** Every server must end with each acknowledged write, once, at the offset that it was given. */
    async stopAndCheck(survivors) {
      isStopped = true;
      await writers;
      const expected = [...acknowledged].sort(([, left], [, right]) => left - right);
      for (const at of survivors) {
        const stored = async () =>
          (await eventsAt(at)).map((event) => [event.subject, event.offset]);
        await expect.poll(stored, { interval: 50 }).toEqual(expected);
        expect(await eventsAt(at)).toEqual(await eventsAt(survivors[0]));
      }
    },
  };
}
