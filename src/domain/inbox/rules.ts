import type { Caller } from '../../contracts/operations.js';
import { invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { kindFilter } from '../../protocol/messages.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import { numberOf } from '../../protocol/position.js';
import type { Signal } from '../../protocol/rows.js';
import { noteOf, summaryOf } from '../../protocol/signals.js';
import { someOf } from '../../protocol/text.js';
import { queuedBehind } from '../claims/queue.js';
import type { Decision } from '../../journal/decision.js';
import { whyDead } from '../handovers/rules.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import type { Engine, Rules, Service, Spare } from '../../journal/rules.js';
import { namesReaching } from '../../protocol/names.js';
import { type Bookmark, Inboxes, isItem, type Item, readEvents } from './table.js';

type Open = Output<'inbox/list'>['open'];

const ROWS_SHOWN = 3;

function takeNews(project: Project, input: Checked<'inbox/take'>): Decision<Output<'inbox/take'>> {
  const { agent, for: owner = agent } = input;
  const items = project.inboxes.unread(owner, agent);
  const { signals, unread } = pageOfNews(
    project,
    items,
    input,
    (cursor) => cursor === (input.cursor ?? cursor),
  );
  const answer = { signals, unread: unread - signals.length };
  // Looking into an empty inbox is what hooks do all day, so it stores not even a receipt.
  if (signals.length === 0) return { answer, until: namesReaching(owner), provisional: true };
  const given = new Set(signals.map(keyOf));
  const taken = items.filter(({ signal }) => given.has(keyOf(signal)));
  return { answer, events: readEvents(agent, taken, owner), isCleanup: owner === agent };
}

function listNews(project: Project, input: Checked<'inbox/list'>): Output<'inbox/list'> {
  const after = numberOf(input.after ?? '0');
  if (after === undefined) throw invalid('after', 'must be the `next` of the page before');
  const { signals, unread, next } = pageOfNews(
    project,
    project.inboxes.unread(input.for),
    input,
    (cursor) => Number(cursor) > after,
  );
  return {
    signals,
    unread,
    cursor: String(project.root.head.offset),
    open: openFor(project, input.for),
    next,
  };
}

function pageOfNews(
  project: Project,
  items: Item[],
  wanted: Checked<'inbox/list' | 'inbox/take'>,
  isWanted: (cursor: string) => boolean,
): { signals: Signal[]; unread: number; next?: string } {
  const distinct = new Map(items.map(({ signal }) => [keyOf(signal), signal]));
  const isOfKind = kindFilter(wanted.kinds);
  function* candidates(): Iterable<{ id: string; signal: Signal }> {
    for (const signal of distinct.values()) {
      if (!isWanted(signal.cursor) || !isOfKind(signal.kind)) continue;
      yield { id: signal.cursor, signal: inFull(project, signal) };
    }
  }
  const { rows, next } = pageOfRows(candidates(), wanted.limit, undefined, LIMITS.newsBytes);
  return { signals: rows.map(({ signal }) => signal), unread: distinct.size, next };
}

/** A notice has the cursor of what it stands for, which another of the reader's names may still have. */
function keyOf({ cursor, kind }: Signal): string {
  return `${cursor} ${kind}`;
}

function inFull({ messages }: Project, signal: Signal): Signal {
  const message = signal.kind.startsWith('message.') && messages.get(signal.subject ?? '');
  if (!message) return signal;
  return { ...signal, to: message.to, note: noteOf(message.text, signal.summary) };
}

/** From indexes by name, so it costs what waits for this agent, whatever else is on the board. */
function openFor(project: Project, agent: string): Open {
  const firstOf = <Row extends { id: string; agent: string }>(
    rows: Iterable<Row>,
    wordsOf: (row: Row) => string,
  ): Open[keyof Open] => {
    const ofOthers = [...rows].filter((row) => row.agent !== agent);
    const first = ofOthers
      .slice(0, ROWS_SHOWN)
      .map((row) => ({ id: row.id, agent: row.agent, summary: summaryOf(wordsOf(row)) }));
    return { count: ofOthers.length, first };
  };
  return {
    questions: firstOf(project.messages.openFor(agent), ({ text }) => text),
    reviews: firstOf(project.reviews.openFor(agent), ({ subject }) => subject),
    handovers: firstOf(
      project.handovers.openFor(agent).filter((row) => !whyDead(project, row)),
      ({ note }) => note,
    ),
    waiting: firstOf(queuedBehind(project, agent), ({ paths, files, locks }) =>
      someOf([...paths, ...files, ...locks]),
    ),
  };
}

function service(engine: Engine): Service {
  const awaitNews = <Answer extends { signals: Signal[] }>(
    input: { project: string; waitSeconds: number },
    owner: string,
    caller: Caller,
    look: (project: Project) => Answer,
  ): Promise<Answer> =>
    engine.waits.during(input, caller, (wait) =>
      wait.until<Answer>(
        namesReaching(owner),
        () => engine.read<Answer>(input.project, look),
        ({ signals }) => signals.length > 0,
      ),
    );

  return {
    handlers: {
      'inbox/list': (input, caller) =>
        awaitNews(input, input.for, caller, (project) => listNews(project, input)),
      'inbox/take'(input, caller) {
        const { project, agent, for: owner = agent } = input;
        // A read token writes nothing, except that an agent whom it names has read its own news.
        if (caller.isReadOnly && (owner !== agent || caller.heldTo === undefined)) {
          return awaitNews(
            input,
            owner,
            caller,
            (it) => takeNews(it, { ...input, agent: owner }).answer,
          );
        }
        // A retry may wait for only what is left of its time.
        const request = { name: 'inbox/take', input: { ...input, waitSeconds: 0 } } as const;
        return engine.waits.during(input, caller, (wait) =>
          engine.write({ project, decide: (it) => takeNews(it, input), request, wait }),
        );
      },
    },
  };
}

const oldNews: Spare<Item | Bookmark> = {
  table: ({ inboxes }) => inboxes,
  mayGo: (row, { inboxes }, { oldMs }) =>
    isItem(row) ? row.signal.tsMs < oldMs : inboxes.isSpent(row),
};

export const INBOX: Rules = {
  tables: (undo, signalOf) => ({ inboxes: new Inboxes(undo, signalOf) }),
  spare: [oldNews],
  service,
};
