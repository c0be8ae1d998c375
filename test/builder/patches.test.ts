import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyPatch } from '../../src/protocol/blackboard.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { boardsOf, byId, versionOf } from '../support/views.js';

const server = sharedServer();

const step = fc.record({
  kind: fc.nat(),
  agent: fc.constantFrom('a', 'b@x', 'c'),
  paths: fc.subarray(['lib', 'lib/a.ts', 'lib/b.ts', 'docs'], { minLength: 1, maxLength: 2 }),
  name: fc.constantFrom(undefined, 'n', 'm'),
  pick: fc.nat(5),
});

function callFor({ kind, agent, paths, name, pick }, board) {
  const some = (list) => board[list][pick % board[list].length]?.id ?? 'none';
  const calls = [
    ['peers/attach', {}],
    ['peers/announce', { intent: `intent ${pick}`, paths, name }],
    ['peers/announce', { intent: 'again', paths }],
    ['peers/withdraw', { name }],
    ['peers/detach', {}],
    ['claims/acquire', { paths, mode: pick % 2 ? 'shared' : 'exclusive' }],
    ['claims/acquire', { paths, waitSeconds: 0.001 }],
    ['claims/renew', { claims: [some('claims')] }],
    ['claims/release', { claim: some('claims'), force: true }],
    ['reviews/request', { subject: `subject ${pick}` }],
    ['reviews/answer', { review: some('reviews'), verdict: 'changes' }],
    ['handovers/publish', { note: 'note', claims: pick ? [some('claims')] : [] }],
    ['handovers/take', { handover: some('handovers') }],
  ];
  const [operation, input] = calls[kind % calls.length];
  return [operation, { agent, ...input }];
}

const meet = (left, right) => `${left}/`.startsWith(`${right}/`) || right.startsWith(`${left}/`);

/** The journal's lists from the event log alone, and the overlaps by trying every pair. */
function fromScratch(events, peers) {
  const rows = (noun, isLive) => {
    const own = events.filter(({ kind }) => kind.startsWith(`${noun}.`));
    const last = new Map(own.map((event) => [event.subject, event]));
    return [...last.values()].filter(isLive).map(({ data }) => data);
  };
  const claims = rows('claim', ({ kind }) => kind !== 'claim.released');
  const queue = rows('wait', ({ kind }) => kind !== 'wait.left');
  const isOpen = ({ data }) => data.state === 'open';
  const shared = (left, right) =>
    left.agent === right.agent ? [] : left.paths.filter((a) => right.paths.some((b) => meet(a, b)));

  const waiting = queue.map((waiter, at) => {
    const { id, agent, paths, files, locks } = waiter;
    const isRival = (other) => shared(waiter, other).length > 0;
    const ahead = queue.slice(0, at).filter(isRival);
    const behind = [...new Set([...claims.filter(isRival), ...ahead].map((row) => row.agent))];
    return { id, agent, paths, files, locks, position: ahead.length + 1, behind };
  });
  const holders = peers
    .filter(({ presence }) => presence === 'attached')
    .flatMap(({ agent, announcements }) => announcements.map(({ paths }) => ({ agent, paths })))
    .concat(claims);
  const overlaps = holders.flatMap((left) =>
    holders.flatMap((right) =>
      shared(left, right).map((path) =>
        [...[left.agent, right.agent].map(String).sort(), path].join(' '),
      ),
    ),
  );
  return {
    claims: claims.sort(byId),
    waiting: waiting.sort(byId),
    reviews: rows('review', isOpen)
      .map(({ id, agent, subject, createdAtMs }) => ({ id, agent, subject, createdAtMs }))
      .sort(byId),
    handovers: rows('handover', isOpen)
      .map(({ id, agent, createdAtMs }) => ({ id, agent, createdAtMs }))
      .sort(byId),
    overlaps: Array.from(new Set(overlaps), String).sort(),
  };
}

test('patches in order give each snapshot, and the last is the fold from scratch', async () => {
  const bursts = fc.array(fc.array(step, { minLength: 1, maxLength: 6 }), { minLength: 12 });
  const property = fc.asyncProperty(bursts, async (story) => {
    const board = projectAt(server);
    const socket = await board.multiplex();
    const patches = socket.subscribe('p', { follow: 'blackboard', frames: 'patch' });
    const snapshots = socket.subscribe('s', { follow: 'blackboard', frames: 'snapshot' });
    await snapshots.next('blackboard.snapshot');
    let { result: read } = await socket.call('blackboard/get');
    const lastAnswered = new Map();
    for (const burst of story) {
      const calls = burst.map((each) => socket.call(...callFor(each, read.blackboard)));
      for (const { result, error } of await Promise.all(calls)) {
        expect(error?.code).not.toBe('unavailable');
        if (result?.peer) lastAnswered.set(result.peer.id, result.peer);
      }
      read = (await socket.call('blackboard/get')).result;
    }
    const { version, blackboard } = read;
    await Promise.all([patches, snapshots].map((at) => at.until(() => versionOf(at) === version)));

    // A read ends a patch early, so one snapshot may stand for several patches.
    const patched = boardsOf(patches);
    for (const [at, snapshot] of boardsOf(snapshots)) expect(patched.get(at)).toEqual(snapshot);
    expect(patched.get(version)).toEqual(blackboard);
    const [first] = patched.values();
    const reduced = patches
      .all('blackboard.patch')
      .reduce((at, { data }) => applyPatch(at, data), first);
    expect(reduced).toEqual(blackboard);

    const { events } = await board.call('events/list', { limit: 10_000 });
    const { peers, claims, waiting, reviews, handovers } = blackboard;
    const overlaps = blackboard.overlaps
      .flatMap(({ agents, paths }) => paths.map((path) => [...agents, path].join(' ')))
      .sort();
    expect({ claims, waiting, reviews, handovers, overlaps }).toEqual(fromScratch(events, peers));
    for (const peer of peers)
      expect({ ...peer, presence: 'attached' }).toEqual(lastAnswered.get(peer.id));
  });
  await fc.assert(property, { seed: 2, numRuns: process.env.SOAK ? 40 : 4, endOnFailure: true });
});
