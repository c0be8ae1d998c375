// The least that a durable feed costs on `ws` and LMDB: one log, and no rule, check or actor. The
// appends that came during one commit share the next, and each is synced before it is answered.
import { setImmediate } from 'node:timers/promises';
import { open } from 'lmdb';
import { type WebSocket, WebSocketServer } from 'ws';
import { idOf } from '../../src/protocol/position.js';
import { EPOCH, http, listen, ready } from './rival.js';

interface Append {
  agent: string;
  events: { kind: string; data?: unknown }[];
}

const EVENTS_PER_PAGE = 1_000;

const { data: path } = JSON.parse(process.argv[2] as string) as { data: string };
// The options of Boardcast's own store.
const log = open<string, number>({
  path,
  noSubdir: false,
  encoding: 'string',
  overlappingSync: false,
  eventTurnBatching: false,
  batchStartThreshold: 1e9,
} as Parameters<typeof open>[0] & { path: string });
const handshakes = new WebSocketServer({ noServer: true, perMessageDeflate: false });
const live = new Set<WebSocket>();
const waiting: { append: Append; answer: (result: object) => void }[] = [];
let head = 0;
let isCommitting = false;

function read(after: number, limit: number): string[] {
  const range = { start: after + 1, end: Math.min(after + limit, head) + 1 };
  return Array.from(log.getRange(range), ({ value }) => value);
}

function messageOf(events: string[], through: number): string {
  const id = idOf(EPOCH, through);
  return `{"event":"feed.events","id":"${id}","data":{"events":[${events.join()}]}}`;
}

async function follow(follower: WebSocket, after: number): Promise<void> {
  follower.on('error', () => {}).on('close', () => live.delete(follower));
  follower.send(JSON.stringify(ready(after)));
  while (after < head && follower.readyState === follower.OPEN) {
    const events = read(after, EVENTS_PER_PAGE);
    const page = messageOf(events, (after += events.length));
    await Promise.all([new Promise((sent) => follower.send(page, sent)), setImmediate()]);
  }
  if (follower.readyState === follower.OPEN) live.add(follower);
}

async function commit(): Promise<void> {
  isCommitting = true;
  await setImmediate();
  while (waiting.length > 0) {
    const texts: string[] = [];
    const answers = waiting.splice(0).map(({ append: { agent, events }, answer }) => {
      const tx = head + texts.length + 1;
      const offsets = events.map(({ kind, data }, at) => {
        texts.push(JSON.stringify({ offset: tx + at, tx, tsMs: Date.now(), kind, agent, data }));
        return tx + at;
      });
      return () => answer({ offsets });
    });
    await log.batch(() => texts.forEach((text, at) => void log.put(head + at + 1, text)));
    const message = messageOf(texts, (head += texts.length));
    for (const follower of live) follower.send(message);
    for (const answer of answers) answer();
  }
  isCommitting = false;
}

http.on('upgrade', (request, socket, first) => {
  if (!request.url?.startsWith('/events/stream')) return;
  const after = new URL(request.url, 'http://rival').searchParams.get('after');
  handshakes.handleUpgrade(request, socket, first, (follower) => {
    void follow(follower, Number(after ?? head));
  });
});

await listen((name, input, answer) => {
  if (name === 'events/append') {
    waiting.push({ append: input as Append, answer });
    if (!isCommitting) void commit();
  } else if (name === 'events/list') {
    const { after = 0, limit } = input as { after?: number; limit: number };
    const events = read(after, limit).map((text): unknown => JSON.parse(text));
    const lastOffset = after + events.length;
    answer({ events, lastOffset, lag: head - lastOffset });
  } else answer({});
});
