// One checker for each promise that a stream makes. Each takes a recorded history and yields faults.
import { isDeepStrictEqual } from 'node:util';
import { applyPatch, byId } from '../../src/protocol/blackboard.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { TicketReducer } from '../../src/domain/tickets/stream.js';
import { fresh } from './fresh-reads.js';

const plain = (value) => JSON.parse(JSON.stringify(value ?? null));
const isSame = (left, right) => isDeepStrictEqual(plain(left), plain(right));
const itemsOf = ({ data }) => data.events ?? data.signals ?? [];
const placeOf = (item) => item.offset ?? Number(item.cursor);
const isRemoval = ({ kind }) => kind === 'project.removed';
const idOf = (id) => ({ epoch: id.split(':')[0], place: Number(id.split(':')[1]) });

/**
 * What followers of signals and of the feed read, cut wherever the stream said that it starts anew.
 * `owed` is all that such a run should hold, however far it came.
 */
function* runsOf({ followers, projects, signals }) {
  for (const { parameters, sessions } of followers) {
    const { events } = projects[parameters.project];
    const isWanted = ({ kind }) =>
      !parameters.kinds || kind.startsWith('claim.') || kind === 'app.odd';
    const runs = [];
    let wasPruned = false;
    for (const message of sessions.flatMap(({ messages }) => messages)) {
      wasPruned ||= message.data.code === 'cursor_pruned';
      if (!message.id) continue;
      const { epoch, place } = idOf(message.id);
      const isAnew =
        message.event === 'stream.ready' && (wasPruned || runs.at(-1)?.epoch !== epoch);
      wasPruned = false;
      if (isAnew || message.event === 'stream.resync') {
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

function* resumable({ followers, signals, removedThrough }) {
  for (const { resumedFrom, messages } of followers.flatMap(({ sessions }) => sessions)) {
    const [ready] = messages;
    if (ready?.event === 'stream.error') continue;
    if (ready && ready.event !== 'stream.ready') yield `began with ${ready.event}`;
    if (!resumedFrom || !ready || ready.id === resumedFrom) continue;
    const { epoch, place } = idOf(resumedFrom);
    const isForgotten =
      removedThrough.get(epoch) > place + 1 ||
      (signals.get(epoch) ?? []).some((it) => placeOf(it) > place + LIMITS.signalsPerProject);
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
    const project = history.projects[parameters.project];
    const [held, truth] = FINAL_STATES[parameters.follow](messages, project);
    if (!isSame(held, truth)) {
      yield `${parameters.follow} ends with ${JSON.stringify(held)}, not ${JSON.stringify(truth)}`;
    }
  }
  for (const { board, claims } of Object.values(history.projects)) {
    if (!isSame(board.blackboard.claims, claims.toSorted(byId)))
      yield 'the claims shown are not those held';
  }
}

/** A stream ends only at a position that is gone. A full mailbox may refuse one that hasn't begun. */
function* unbroken({ followers }) {
  for (const { resumedFrom, messages, floor } of followers.flatMap(({ sessions }) => sessions)) {
    const error = messages.find(({ event }) => event === 'stream.error')?.data;
    if (!error || (messages.length === 1 && ['busy', 'unavailable'].includes(error.code))) continue;
    const { place } = idOf(messages.findLast(({ id }) => id)?.id ?? resumedFrom ?? ':0');
    if (error.code !== 'cursor_pruned' || place >= floor) {
      yield `ended at ${place}, with a floor of ${floor}, by ${JSON.stringify(error)}`;
    }
  }
}

/**
 * Every acknowledged append is stored where its answer said, and once, however often it was sent.
 * A removal takes the receipts with it, so after one a repeat is a new write.
 */
function* durable({ writes, projects }) {
  for (const { name, input, answer } of writes) {
    if (name !== 'events/append' || !answer) continue;
    const { events } = projects[input.project];
    const removal = events.slice(0, answer.offsets[0]).findLast(isRemoval);
    const stored = events
      .slice(removal?.offset)
      .filter(({ summary }) => summary === input.requestId)
      .map(placeOf);
    if (!isSame(stored, answer.offsets)) yield `${input.requestId} is stored at [${stored.join()}]`;
  }
}

/** An event is deleted only when it is old enough, or its project has been removed since. */
function* retained({ deletions, projects, retainMs }) {
  for (const { project, offset, tsMs } of deletions) {
    const [event, ...later] = projects[project].events.slice(offset - 1);
    const isRemoved = later.some((it) => isRemoval(it) && it.tsMs <= tsMs);
    if (!isRemoved && tsMs - event.tsMs < retainMs) yield `${project} lost ${offset} too soon`;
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
  unbroken,
  durable,
  retained,
  fresh,
};

export function faultsIn(history) {
  const broken = Object.entries(CHECKERS).flatMap(([name, check]) =>
    Array.from(check(history), (fault) => `${name}: ${fault}`),
  );
  return [...history.crashes.map((error) => `crashed: ${error.stack}`), ...broken];
}
