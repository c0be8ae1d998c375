// One checker for each promise that a stream makes. Each takes a recorded history and yields faults.
import { isDeepStrictEqual } from 'node:util';
import { applyPatch, byId } from '../../src/protocol/blackboard.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { TicketReducer } from '../../src/protocol/tickets.js';

const plain = (value) => JSON.parse(JSON.stringify(value ?? null));
const isSame = (left, right) => isDeepStrictEqual(plain(left), plain(right));
const itemsOf = ({ data }) => data.events ?? data.signals ?? [];
const placeOf = (item) => item.offset ?? Number(item.cursor);
const idOf = (id) => ({ epoch: id.split(':')[0], place: Number(id.split(':')[1]) });

/**
 * What followers of signals and of the feed read, cut wherever the stream said that it starts anew.
 * `owed` is all that such a run should hold, however far it came.
 */
function* runsOf({ followers, events, signals }) {
  for (const { parameters, sessions } of followers) {
    const isWanted = ({ kind }) =>
      !parameters.kinds || kind.startsWith('claim.') || kind === 'app.odd';
    const runs = [];
    for (const message of sessions.flatMap(({ messages }) => messages).filter(({ id }) => id)) {
      const { epoch, place } = idOf(message.id);
      const isNewEpoch = message.event === 'stream.ready' && runs.at(-1)?.epoch !== epoch;
      if (isNewEpoch || message.event === 'stream.resync') {
        const all = parameters.follow === 'events' ? events : (signals.get(epoch) ?? []);
        const owed = all.filter((item) => placeOf(item) > place && isWanted(item));
        runs.push({ epoch, owed, messages: [] });
      } else if (message.event !== 'stream.ready') runs.at(-1).messages.push(message);
    }
    for (const run of runs) yield { ...run, places: run.messages.flatMap(itemsOf).map(placeOf) };
  }
}

function* ordered(history) {
  for (const { places } of runsOf(history)) {
    const firsts = [...new Set(places)];
    if (firsts.some((place, at) => place < firsts[at - 1])) yield `out of order: ${places.join()}`;
  }
}

function* unique(history) {
  for (const { places } of runsOf(history)) {
    if (new Set(places).size < places.length) yield `repeated: ${places.join()}`;
  }
}

function* reliable(history) {
  for (const { owed, messages, places } of runsOf(history)) {
    const got = new Map(messages.flatMap(itemsOf).map((item) => [placeOf(item), item]));
    const last = Math.max(0, ...places);
    const lost = owed.find(
      (item) => placeOf(item) <= last && !isSame(got.get(placeOf(item)), item),
    );
    if (lost) yield `${placeOf(lost)} is missing or altered among ${places.join()}`;
  }
}

function* atomic(history) {
  for (const { owed, messages } of runsOf(history)) {
    for (const { data } of messages) {
      const transactions = new Set(data.events?.map(({ tx }) => tx));
      const whole = owed.filter(({ tx }) => transactions.has(tx));
      if (whole.length > (data.events?.length ?? 0)) yield `split: ${[...transactions].join()}`;
    }
  }
}

function* resumable({ followers, signals }) {
  for (const { resumedFrom, messages } of followers.flatMap(({ sessions }) => sessions)) {
    const [ready] = messages;
    if (ready && ready.event !== 'stream.ready') yield `began with ${ready.event}`;
    if (!resumedFrom || !ready || ready.id === resumedFrom) continue;
    const { epoch, place } = idOf(resumedFrom);
    const isForgotten = (signals.get(epoch)?.length ?? 0) - place > LIMITS.signalsPerProject;
    const mayResync = ready.data.epoch !== epoch || isForgotten;
    if (!mayResync || messages[1]?.event !== 'stream.resync') {
      yield `asked to resume from ${resumedFrom}, and began at ${ready.id}`;
    }
  }
}

function* bookmarkable(history) {
  for (const { owed, messages } of runsOf(history)) {
    const got = new Set();
    for (const message of messages) {
      for (const item of itemsOf(message)) got.add(placeOf(item));
      const early = owed.find(
        (item) => placeOf(item) <= idOf(message.id).place && !got.has(placeOf(item)),
      );
      if (early) yield `the id ${message.id} came before ${placeOf(early)}`;
    }
  }
}

const FINAL_STATES = {
  blackboard(messages, { board }) {
    let state;
    for (const { event, data } of messages) {
      if (event === 'blackboard.snapshot') state = data;
      if (event !== 'blackboard.patch') continue;
      if (state?.version !== data.base)
        return [`a patch on ${data.base}`, `version ${state?.version}`];
      state = { version: data.version, blackboard: applyPatch(state.blackboard, data) };
    }
    const id = messages.findLast((message) => message.id)?.id;
    return [
      [id, state?.version, state?.blackboard],
      [`${board.epoch}:${board.cursor}`, board.version, board.blackboard],
    ];
  },
  tickets(messages, { tickets }) {
    const reducer = new TicketReducer();
    for (const message of messages) reducer.apply(message);
    return [
      [reducer.synced, reducer.lostRecords, reducer.tickets.sort(byId)],
      [true, false, tickets.toSorted(byId)],
    ];
  },
  events: (messages, { events }) => [
    idOf(messages.findLast(({ id }) => id)?.id ?? ':').place,
    events.length,
  ],
};

function* convergent(history) {
  for (const { parameters, sessions } of history.followers) {
    const messages = sessions.flatMap((session) => session.messages);
    const [held, truth] = FINAL_STATES[parameters.follow](messages, history);
    if (!isSame(held, truth)) {
      yield `${parameters.follow} ends with ${JSON.stringify(held)}, not ${JSON.stringify(truth)}`;
    }
  }
  const { board, claims } = history;
  if (!isSame(board.blackboard.claims, claims.toSorted(byId)))
    yield 'the claims shown are not those held';
}

/** Every acknowledged append is stored where its answer said, and once, however often it was sent. */
function* durable({ acknowledged, events }) {
  for (const { input, answer } of acknowledged.filter(({ name }) => name === 'events/append')) {
    const stored = events.filter(({ summary }) => summary === input.requestId).map(placeOf);
    if (!isSame(stored, answer.offsets)) yield `${input.requestId} is stored at [${stored.join()}]`;
  }
}

export const CHECKERS = {
  ordered,
  unique,
  reliable,
  atomic,
  resumable,
  bookmarkable,
  convergent,
  durable,
};

export function faultsIn(history) {
  const broken = Object.entries(CHECKERS).flatMap(([name, check]) =>
    Array.from(check(history), (fault) => `${name}: ${fault}`),
  );
  return [...history.crashes.map((error) => `crashed: ${error.stack}`), ...broken];
}
