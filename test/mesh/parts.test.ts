import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { pack, unpack } from '../../src/store/dump.js';
import { Turns } from '../../src/mesh/turns.js';
import { topicOfProject } from '../../src/mesh/format.js';
import { Assembler, fragmentsOf } from '../../src/mesh/peer-sharing.js';
import { ManualClock } from '../../src/runtime/index.js';

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

it('gives every project a subject of its own, with no wildcard in it', () => {
  const topics = ['', 'a.b', 'a%2eb', 'a b', '*', '>', 'ü', 'board', 'mark'].map(topicOfProject);
  expect(new Set(topics).size).toBe(topics.length);
  for (const topic of topics) expect(topic).toMatch(/^(board|project\.[\w%-]+)$/);
});

it('reads back a checkpoint of several pieces, and notices a missing one', async () => {
  const records = Array.from({ length: 12 }, (_, index) => ({
    table: 'rows',
    key: ['a\nb', index],
    value: `😀\n${randomBytes(100_000).toString('base64')}`,
  }));
  const pieces = await all(
    pack(records.map(({ value, ...record }) => ({ ...record, json: JSON.stringify(value) }))),
  );
  expect(pieces.length).toBeGreaterThan(2);
  expect((await all(unpack(pieces))).flat()).toEqual(records);
  await expect(all(unpack(pieces.slice(0, -1)))).rejects.toThrow('is cut short');
});

it('drops a packet that lacks a part, and reads the next', () => {
  const parts = fragmentsOf('x'.repeat(1_200_000));
  const assembler = new Assembler();
  const sizes = [parts[0], parts[2], ...parts].map((part) => assembler.add('a', part)?.length);
  expect(sizes).toEqual([undefined, undefined, undefined, undefined, 1_200_002]);
});

it('lets servers go in the order that they lost, and passes over one that stalls', async () => {
  const clock = new ManualClock(0);
  const line = ['a', 'b', 'c'].map(
    (name) => new Turns(name, clock, 500, (entry) => line.forEach((queue) => queue.receive(entry))),
  );
  const [a, b, c] = line;
  const gone = [];
  const go = (queue, name, topic) => void queue.wait([topic]).then(() => gone.push(name));
  c.finish(['shop']);
  b.finish(['shop']);
  await a.wait(['another']);
  go(a, 'a', 'shop');
  go(b, 'b', 'shop');
  go(c, 'c', 'shop');
  await clock.yield();
  expect(gone).toEqual(['c']);
  c.finish([]);
  await clock.yield();
  expect(gone).toEqual(['c', 'b']);
  clock.advance(500);
  await clock.yield();
  expect(gone).toEqual(['c', 'b', 'a']);
});
