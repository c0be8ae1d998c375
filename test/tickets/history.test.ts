import { expect, test } from 'vitest';
import { History } from '../../src/domain/tickets/history.js';
import { UndoLog } from '../../src/journal/table.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { ownActor } from '../support/server.js';

test('a ticket’s history is paged by its key, has no progress, and outlasts a crash and the ticket', async () => {
  const journal = await ownActor('journal');
  const as = (agent, name, input) => journal.call(name, { agent, ...input });
  const tickets = ['a', 'b'].map((key) => ({ key, title: key }));
  await as('ann', 'tickets/import', { tickets });
  const { ticket } = await as('bob', 'tickets/take', { ticket: 'a' });
  await as('bob', 'tickets/update', { ticket: 'a', progress: 0.5 });
  await as('ann', 'tickets/update', { ticket: 'a', body: 'More' });
  await journal.crash();

  const first = await journal.call('history/list', { ticket: 'a', limit: 2 });
  expect(first.changes).toMatchObject([
    { kind: 'ticket.created', agent: 'ann', status: 'todo' },
    { agent: 'bob', changed: ['status', 'assignee'], status: 'doing', assignee: 'bob' },
  ]);
  await as('bob', 'tickets/remove', { ticket: 'a' });
  const rest = await journal.call('history/list', { ticket: ticket.id, after: first.next });
  expect(rest.changes).toMatchObject([{ changed: ['body'] }, { kind: 'ticket.removed' }]);
});

test('the oldest changes go when there are too many', () => {
  const history = new History(new UndoLog(), new Map());
  for (let offset = 1; offset <= LIMITS.changesPerProject + 2; offset += 1) {
    const data = { id: offset <= 3 ? 'old' : 'new', status: 'todo' };
    history.apply({ kind: 'ticket.updated', offset, tsMs: offset, data });
  }
  expect(Array.from(history.byTicket.all('old'), ({ tsMs }) => tsMs)).toEqual([3]);
});
