import { get } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { decode } from '@msgpack/msgpack';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { STREAMS } from '../../src/protocol/streams.js';

const TIMEOUT_MS = 15_000;

/** Keeps every message of a stream, and lets a test wait for one. */
class Recording {
  messages = [];
  isClosed = false;
  #listeners = new Set();
  #read = 0;

  add(message) {
    this.messages.push(message);
    for (const listener of this.#listeners) listener();
  }

  ended() {
    this.isClosed = true;
    for (const listener of this.#listeners) listener();
  }

  all(event) {
    return this.messages.filter((message) => message.event === event);
  }

  get events() {
    return this.messages.map(({ event }) => event);
  }

  get signals() {
    return this.all('blackboard.signals').flatMap(({ data }) => data.signals);
  }

  get lastId() {
    return this.messages.findLast(({ id }) => id !== undefined)?.id;
  }

  /** Resolves with the first truthy result of `look`, which is tried after every message. */
  until(look) {
    return new Promise((resolve, reject) => {
      const finish = (settle, outcome) => {
        clearTimeout(timer);
        this.#listeners.delete(listener);
        settle(outcome);
      };
      const fail = (why) =>
        finish(reject, new Error(`${why}, after ${this.events.slice(-12).join()}`));
      const listener = () => {
        const found = look(this);
        if (found) finish(resolve, found);
        else if (this.isClosed) fail('the stream closed');
      };
      const timer = setTimeout(() => fail(`never saw ${look}`), TIMEOUT_MS);
      this.#listeners.add(listener);
      listener();
    });
  }

  /** The next such message after the one that `next` last gave. */
  next(event, matches = () => true) {
    return this.until(() => {
      const index = this.messages.findIndex(
        (message, at) => at >= this.#read && message.event === event && matches(message.data),
      );
      if (index >= 0) this.#read = index + 1;
      return this.messages[index];
    });
  }
}

async function refusalOf(response) {
  const { error } = JSON.parse(await readText(response));
  return Object.assign(new Error(error.message), { status: response.statusCode, ...error });
}

function openWebSocket(url, transport, headers) {
  const address = new URL(url);
  if (transport === 'json') address.searchParams.set('encoding', 'json');
  const socket = new WebSocket(address, { headers });
  const stream = Object.assign(new Recording(), {
    socket,
    pause: () => socket.pause(),
    resume: () => socket.resume(),
    close: () => socket.terminate(),
  });
  socket.on('message', (data, isBinary) => stream.add(isBinary ? decode(data) : JSON.parse(data)));
  socket.on('close', () => stream.ended());
  return new Promise((resolve, reject) => {
    socket.on('open', () => resolve(stream)).on('error', reject);
    socket.on('unexpected-response', (_, response) => void refusalOf(response).then(reject));
  });
}

function parseEvent(block) {
  const fields = Object.fromEntries(block.split('\n').map((line) => line.split(/: (.*)/s)));
  return { ...fields, data: JSON.parse(fields.data) };
}

async function openEventStream(url, headers) {
  const response = await new Promise((resolve, reject) => {
    get(url, { headers, agent: false }, resolve).on('error', reject);
  });
  if (response.statusCode !== 200) throw await refusalOf(response);
  const stream = Object.assign(new Recording(), {
    response,
    pause: () => response.pause(),
    resume: () => response.resume(),
    close: () => response.destroy(),
  });
  let rest = '';
  response.setEncoding('utf8').on('data', (chunk) => {
    const blocks = (rest + chunk).split('\n\n');
    rest = blocks.pop();
    for (const block of blocks) stream.add(parseEvent(block));
  });
  response.on('close', () => stream.ended()).on('error', () => {});
  return stream;
}

/** Rejects with the HTTP refusal, if there is one. */
export async function openStream(url, transport, headers) {
  const stream = await (transport === 'sse'
    ? openEventStream(url, headers)
    : openWebSocket(url, transport, headers));
  onTestFinished(() => void stream.close());
  return stream;
}

export async function openMultiplexed(url, project, transport, headers) {
  const stream = await openStream(`${url}/feed/ws`, transport, headers);
  const answers = new Map();
  const subscriptions = new Map();
  const record = stream.add.bind(stream);
  stream.add = (message) => {
    record(message);
    subscriptions.get(message.sub)?.add(message);
    if (message.event.startsWith('call.')) answers.get(message.data.call)?.(message.data);
  };
  const send = (op) => stream.socket.send(JSON.stringify(op));
  return Object.assign(stream, {
    send,
    /** Resolves with `{result}` or `{error}`. */
    call(name, input) {
      const call = String(answers.size + 1);
      send({ op: 'call', call, name, input: { project, ...input } });
      return new Promise((resolve) => answers.set(call, resolve));
    },
    /** Returns a recording of that subscription alone. */
    subscribe(sub, parameters) {
      subscriptions.set(sub, new Recording());
      send({ op: 'subscribe', sub, project, ...parameters });
      return subscriptions.get(sub);
    },
  });
}

/** The schema of each stream's parameters. */
export const PARAMETERS = Object.fromEntries(
  Object.entries(STREAMS).map(([name, { parameters }]) => [name, parameters]),
);
