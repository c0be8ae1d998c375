// Stand-ins for the actors upstream of the monitor and the builder. They decide nothing: they push
// what the test says, and answer from what it has said so far.
import { changesBetween, signalsOf } from '../board/signals.js';
import { getOrCreate } from '../common/collections.js';
import { ignore } from '../common/log.js';
import {
  type ActorName,
  BOARD,
  BUILDER,
  type Context,
  JOURNAL,
  MONITOR,
} from '../contracts/actors.js';
import { type RowChange, SOURCE_NAMES, type SourceName } from '../contracts/changes.js';
import { encodedPage, eventFilter, type EventPage, type EventRange } from '../contracts/feed.js';
import { Outbox } from '../contracts/outbox.js';
import { MODEL } from '../domain/registry.js';
import { Monitor } from '../monitor/monitor.js';
import { ALL_LISTS, type BlackboardPatch } from '../protocol/blackboard.js';
import { BoardcastError, invalid } from '../protocol/errors.js';
import { DEFAULT_PROJECT } from '../protocol/names.js';
import { ROOT } from '../protocol/position.js';
import type { FeedEvent, Peer, Signal, Sources, Ticket } from '../protocol/rows.js';
import type { NewSignal } from '../protocol/signals.js';
import type { Actor } from '../runtime/index.js';
import { type ActorRow, row } from '../server/actors.js';

/** One write, as the actors upstream would tell of it. */
export interface Step extends Pick<BlackboardPatch, 'upsert' | 'remove'> {
  project?: string;
  tickets?: Ticket[];
  /** One transaction of the project's log. Their offsets and times are filled in. */
  events?: Omit<FeedEvent, 'offset' | 'tx' | 'tsMs'>[];
  /** What a scripted monitor makes of the step. A real one finds its own, in peers and events. */
  signals?: Omit<Signal, 'cursor' | 'tsMs'>[];
}

interface ScriptedProject {
  rows: Map<string, RowChange>;
  tickets: Map<string, Ticket>;
  events: string[];
  transactions: number;
}

const EPOCH = 'scripted';

export class Script {
  readonly #held: 'monitor' | 'builder';
  readonly #projects = new Map<string, ScriptedProject>();
  readonly #outboxes = new Map<string, Outbox>();

  constructor(held: 'monitor' | 'builder') {
    this.#held = held;
  }

  /** Each takes the place of the real actor of its name. */
  get standIns(): ActorRow[] {
    const board = row(
      BOARD,
      (context) => ({ ...this.#source('board', context), ...BOARD_REST }),
      {},
    );
    const journal = row(JOURNAL, (context) => this.#journal(context), {});
    const other =
      this.#held === 'monitor'
        ? row(BUILDER, idleBuilder, {})
        : row(MONITOR, (context) => new Monitor(context), {});
    return [board, journal, other];
  }

  play({ project = DEFAULT_PROJECT, ...step }: Step, tsMs: number): void {
    const state = this.#project(project);
    const [board, journal] = SOURCE_NAMES.map((name) => this.#outboxes.get(name)) as [
      Outbox,
      Outbox,
    ];
    const found: NewSignal[] = [];
    const rows = rowChangesOf(step);
    for (const change of rows) {
      const before = state.rows.get(change.id)?.row as Peer | undefined;
      if (change.list === 'peers' && change.row) {
        found.push(...signalsOf(changesBetween(before?.announcements ?? [], change.row, tsMs)));
      }
      state.rows.set(change.id, change);
      (change.list === 'peers' ? board : journal).setRow(project, change);
    }
    for (const ticket of step.tickets ?? []) {
      state.tickets.set(ticket.id, ticket);
      const json = JSON.stringify(ticket);
      journal.setTicket(project, { id: ticket.id, tsMs: ticket.updatedAtMs, json, moved: true });
    }
    const [after, tx] = [state.events.length, state.transactions + 1];
    const events = (step.events ?? []).map((it, at) => ({
      offset: after + 1 + at,
      tx,
      tsMs,
      ...it,
    }));
    if (events.length > 0) {
      const texts = events.map((event) => JSON.stringify(event));
      state.events.push(...texts);
      state.transactions = tx;
      journal.addTransaction(project, {
        log: ROOT,
        after,
        events: texts,
        bytes: texts.join().length,
      });
      found.push(...events.flatMap((event) => MODEL.signalOf(event) ?? []));
    }

    const given = (step.signals ?? []).map((signal) => ({ tsMs, ...signal }));
    // One publication for a step, so that it is one generation.
    const isOfBoard = rows.length > 0 && rows.every(({ list }) => list === 'peers');
    (isOfBoard ? board : journal).publish(project, this.#held === 'builder' ? given : found);
  }

  #project(name: string): ScriptedProject {
    return getOrCreate(this.#projects, name, () => ({
      rows: new Map(),
      tickets: new Map(),
      events: [],
      transactions: 0,
    }));
  }

  #source(name: SourceName, context: Context): Omit<Actor<typeof BOARD>, keyof typeof BOARD_REST> {
    const outbox = new Outbox(name, context, {
      rowsOf: (project) =>
        [...this.#project(project).rows.values()].filter(
          ({ list }) => (list === 'peers') === (name === 'board'),
        ),
      health: () => ({}),
    });
    this.#outboxes.set(name, outbox);
    return {
      ...answering(name),
      neighbourUp: (neighbour) => neighbour === MONITOR.name && outbox.reset(),
      watch: (project, part) => outbox.watch(project, part),
      unwatch: (project, part) => outbox.unwatch(project, part),
      projects: () => [...this.#projects.keys()],
    };
  }

  #journal(context: Context): Actor<typeof JOURNAL> {
    const refuse = answering('journal').perform;
    const readEvents = ({ log, after, through, kinds }: EventRange): EventPage => {
      const events = this.#project(log.project).events.slice(after, through);
      return { events: events.filter(eventFilter(kinds)), lastOffset: through };
    };
    return {
      ...this.#source('journal', context),
      perform: (name, input) => {
        if (name !== 'tickets/list') return refuse();
        const { project } = JSON.parse(input as string) as { project: string };
        return JSON.stringify({ tickets: [...this.#project(project).tickets.values()] });
      },
      epoch: () => EPOCH,
      locate: ({ project }, { after }) => ({
        epoch: EPOCH,
        offset: after ?? this.#project(project).events.length,
      }),
      readEvents,
      readEncodedPage: (range, encoding) => encodedPage(EPOCH, readEvents(range), encoding),
      settle: ignore,
      rowsSent: ignore,
      interruptWaits: ignore,
      removeProject: refuse,
      claimsMeeting: refuse,
      tokens: refuse,
      latestTokens: refuse,
      signIn: refuse,
      signOut: refuse,
      backUp: refuse,
      gauges: refuse,
    };
  }
}

const BOARD_REST = {
  absent: (_project: string, names: string[]) => names,
  refresh: ignore,
  disconnect: ignore,
  removeProject: ignore,
};

/** It takes the monitor's cuts, so that the sources have credit, and makes nothing of them. */
function idleBuilder({ counters }: Context): Actor<typeof BUILDER> {
  return {
    ...answering('builder'),
    push({ statuses }) {
      for (const status of statuses) counters.giveCredit(status);
    },
    follow: ignore,
    unfollow: ignore,
    settle: ignore,
  };
}

function answering(name: ActorName): {
  perform: () => never;
  ping: () => Sources;
} {
  const refuse = (): never => {
    throw new BoardcastError('unavailable', `the ${name} is scripted`);
  };
  return { perform: refuse, ping: () => ({}) };
}

function rowChangesOf({ upsert = {}, remove = {} }: Step): RowChange[] {
  if (upsert.waiting ?? remove.waiting) {
    throw invalid('waiting', 'is worked out by the builder; give the waiters as `queue`');
  }
  return ALL_LISTS.flatMap((list) => [
    ...(upsert[list] ?? []).map((row) => ({ list, id: row.id, row }) as RowChange),
    ...(remove[list] ?? []).map((id) => ({ list, id, row: undefined })),
  ]);
}
