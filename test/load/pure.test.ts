import fc from 'fast-check';
import { expect, test } from 'vitest';
import { markdownTable, ratio, verdictOf } from '../../bench/figures.js';
import { digestOf } from '../../src/load/digest.js';
import { Continuity } from '../../src/load/continuity.js';
import { rolesOf } from '../../src/load/plan.js';
import { flameOf, summarize } from '../../src/report/cpu-profile.js';
import { eventReader } from '../../src/load/stream-client.js';

test('an event stream gives the same events wherever the reads end', () => {
  const texts = fc.array(fc.stringMatching(/^\w+(\n\w+)?$/));
  const property = fc.property(texts, fc.array(fc.nat(100)), (texts, cuts) => {
    const wire = Buffer.from(texts.map((text) => `${text}\n\n`).join(''));
    const found = [];
    const read = eventReader((payload) => found.push(String(payload)));
    const ends = [...cuts.toSorted((a, b) => a - b), Infinity];
    ends.forEach((end, index) => read(wire.subarray(ends[index - 1] ?? 0, end)));
    expect(found).toEqual(texts);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

const at = (event, cursor) => ({ event, data: { cursor: String(cursor) } });
const signals = (...cursors) => ({
  event: 'blackboard.signals',
  data: { signals: cursors.map((cursor) => ({ cursor: String(cursor) })) },
});
const snapshot = (version) => ({
  event: 'blackboard.snapshot',
  data: { version, blackboard: { peers: [] } },
});
const patch = (base, version) => ({ event: 'blackboard.patch', data: { base, version } });

test.each([
  ['signals in order', [signals(6, 7), signals(8)], 0, 0],
  ['a gap after ready', [signals(8)], 2, 0],
  ['a gap inside a message', [signals(6, 8), signals(9)], 1, 0],
  ['a repeat inside a message', [signals(6, 6, 7)], 0, 1],
  ['messages that overlap', [signals(6, 7), signals(7, 8)], 0, 1],
  ['a gap that a resync owns up to', [at('stream.resync', 20), signals(21)], 0, 0],
  ['a snapshot that skips ahead', [snapshot(1), patch(1, 2), snapshot(9), patch(9, 10)], 0, 0],
  ['a patch on a version never seen', [snapshot(1), patch(2, 3)], 1, 0],
  ['a patch twice', [snapshot(1), patch(1, 2), patch(1, 2)], 0, 1],
])('continuity: %s', (_name, messages, missed, repeated) => {
  const continuity = new Continuity();
  for (const message of [at('stream.ready', 5), ...messages]) continuity.take(digestOf(message));
  expect(continuity).toMatchObject({ missed, repeated });
});

test('the sample is spread over the sockets that read, and one always reads', () => {
  const letters = (plan) =>
    rolesOf(plan)
      .map((role) => role[0])
      .join('');
  expect(letters({ sockets: 10, slow: 0.2, sample: 2 })).toBe('cdscccdscc');
  expect(letters({ sockets: 1, slow: 0.9, sample: 50 })).toBe('d');
});

test("a profile's summary leaves out waiting, and the profiler itself", () => {
  const nodes = ['(idle)', 'dispatch', 'flush'].map((functionName, id) => ({
    id,
    callFrame: { functionName, url: id === 2 ? 'file:///a/writer.js' : '', lineNumber: 4 },
  }));
  const profile = { nodes, samples: [2, 1, 0, 2], timeDeltas: [9_000, 9_000, 3_000, 1_000] };
  expect(summarize(profile, 5)).toEqual({
    busy: 0.25,
    hotSpots: [{ name: 'flush writer.js:5', ownMs: 1 }],
  });
});

test('a flame merges the frames of one name, and names no folder of the machine', () => {
  const node = (id, functionName, url, children) => ({
    id,
    children,
    callFrame: { functionName, url, lineNumber: 0 },
  });
  const nodes = [
    node(1, '(root)', '', [2, 3, 4]),
    node(2, '(idle)', ''),
    node(3, 'flush', 'src/gateway/flusher.ts', [5]),
    node(4, 'flush', 'src/gateway/flusher.ts'),
    node(5, 'send', 'file:///home/ann/node_modules/ws/lib/sender.js'),
  ];
  const profile = { nodes, samples: [2, 2, 3, 4, 5], timeDeltas: Array(5).fill(1_000) };
  const send = { name: 'send ws/lib/sender.js:1', value: 1, children: [] };
  expect(flameOf('gateway', profile)).toEqual({
    name: 'gateway',
    value: 3,
    children: [{ name: 'flush src/gateway/flusher.ts:1', value: 3, children: [send] }],
  });
});

test('a benchmark misses its target when it is past it, or measured nothing', () => {
  const slower = ratio('Slower', [4, 2], ' ms', { atMost: 1.5 });
  expect(markdownTable([['case', slower]]).at(-1)).toBe(
    '| `case` | Slower | 2x (4 ms against 2 ms) | at most 1.5x | missed |',
  );
  expect(verdictOf(ratio('Same', [2, 2], '', { atMost: 1.5 }))).toBe('met');
  expect(verdictOf(ratio('Against nothing', [2, 0], '', { atLeast: 50 }))).toBe('missed');
  expect(verdictOf(ratio('Of nothing', [NaN, 2], '', { atMost: 1 }))).toBe('missed');
});
