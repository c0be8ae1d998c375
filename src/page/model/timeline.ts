// What has happened around a ticket, in words.
import type { BoardMessage, Handover, Review, Ticket, TicketChange } from '../../protocol/rows.js';
import { shortCommit } from '../../domain/landings/landing.js';
import { labelsOf } from '../../domain/tickets/ticket.js';
import { COLUMN_NAMES } from './columns.js';
import { differ } from './text.js';

/** One field of one change. */
export type Alteration = { name: string } & (
  | { form: 'value'; before: string | undefined; after: string | undefined }
  | { form: 'text'; before: string; after: string }
  | { form: 'list' | 'tickets'; added: string[]; removed: string[] }
);

export interface Step {
  change: TicketChange;
  alterations: Alteration[];
}

type Values = Partial<Ticket>;

/** A change keeps only the old values. Its new ones are the next change's old, or the ticket's own. */
export function stepsOf(changes: readonly TicketChange[], ticket: Ticket): Step[] {
  let after: Values = ticket;
  return changes
    .toReversed()
    .map((change) => {
      const old = Object.entries(change.before ?? {}).map(([name, it]) => [name, it ?? undefined]);
      const before: Values = { ...after, ...Object.fromEntries(old) };
      const alterations = alterationsOf(before, after);
      after = before;
      return { change, alterations };
    })
    .reverse();
}

/** Each edit of an uncommitted file is a change of the ticket's work. */
export function isWorthTelling({ change, alterations }: Step): boolean {
  return alterations.length > 0 || change.changed.join() !== 'work';
}

function alterationsOf(before: Values, after: Values): Alteration[] {
  const value = (name: string, read: (values: Values) => unknown): Alteration | false =>
    differ(read(before), read(after)) && {
      name,
      form: 'value',
      before: wordsFor(read(before)),
      after: wordsFor(read(after)),
    };
  const list = (
    name: string,
    read: (values: Values) => string[] | undefined,
    form: 'list' | 'tickets' = 'list',
  ): Alteration | false => {
    const [old, current] = [new Set(read(before)), new Set(read(after))];
    const added = [...current].filter((item) => !old.has(item));
    const removed = [...old].filter((item) => !current.has(item));
    return added.length + removed.length > 0 && { name, form, added, removed };
  };
  const [{ body: oldBody = '' }, { body = '' }] = [before, after];
  const ownFields = Object.keys({ ...before.fields, ...after.fields }).filter(
    (name) => name !== 'labels',
  );
  const all: (Alteration | false)[] = [
    value('Status', ({ status }) => status && COLUMN_NAMES[status]),
    value('Assignee', ({ assignee }) => assignee),
    value('Title', ({ title }) => title),
    value('Hold', ({ hold }) => hold),
    value('Priority', ({ priority }) => priority),
    value('Commit', ({ work }) => work?.commit && shortCommit(work.commit)),
    list('Labels', labelsOf),
    list('Paths', ({ paths }) => paths),
    list('Waits for', ({ dependsOn }) => dependsOn, 'tickets'),
    ...ownFields.map((name) => value(name, ({ fields }) => fields?.[name])),
    oldBody !== body && { name: 'Description', form: 'text', before: oldBody, after: body },
  ];
  return all.filter((alteration) => alteration !== false);
}

function wordsFor(value: unknown): string | undefined {
  return typeof value === 'string' || value === undefined ? value : JSON.stringify(value);
}

export function changeWords({ kind, changed, before, status, assignee }: TicketChange): string {
  if (kind === 'ticket.created')
    return assignee === undefined ? 'made it' : `made it for ${assignee}`;
  if (kind === 'ticket.removed') return 'removed it';
  if (changed.includes('status')) {
    const isLeft = changed.includes('abandonedBy') && status === 'todo' && assignee === undefined;
    return isLeft ? 'fell silent, so it went back' : `moved it to ${COLUMN_NAMES[status]}`;
  }
  if (changed.includes('assignee')) return `assigned it to ${assignee ?? 'nobody'}`;
  if (changed.includes('work')) return 'committed';
  if (changed.includes('hold') && before?.hold === null) return 'put it on hold';
  return changed.includes('abandonedBy') ? 'dismissed its card' : 'changed it';
}

/** `answered` is the message that it replies to, if that is at hand. */
export function commentWords(message: BoardMessage, answered?: BoardMessage): string {
  if (message.ask) return message.reply === undefined ? 'asks' : 'asked';
  if (message.replyTo === undefined) return message.ticket === undefined ? 'wrote' : 'commented';
  if (!answered) return 'replied';
  return `${answered.ask ? 'answered' : 'replied to'} ${answered.agent}`;
}

export function reviewWords({
  state,
  stale,
  verdict,
  answeredBy,
  agent,
  reviewer,
}: Review): string {
  const outcome = {
    open: `${agent} asks ${reviewer ?? 'anyone'}`,
    answered: `${answeredBy} ${verdict === 'approve' ? 'approved it' : 'asked for changes'}`,
    withdrawn: 'Withdrawn',
  }[state];
  return stale ? `${outcome} (superseded)` : outcome;
}

export function handoverWords({ state, agent, to, takenBy }: Handover): string {
  return {
    open: `${agent} offers it to ${to ?? 'anyone'}`,
    taken: `${takenBy} took it over from ${agent}`,
    withdrawn: `The offer of ${agent} was withdrawn`,
  }[state];
}
