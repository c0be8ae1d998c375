// On a project alone, with no store, so that thousands of decisions are cheap.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { opened } from '../../src/common/json-text.js';
import { finish, perform } from '../../src/common/scheduler.js';
import { acquire, claimRequest } from '../../src/domain/claims/acquire.js';
import { isFree } from '../../src/domain/claims/queue.js';
import { MODEL } from '../../src/domain/registry.js';
import { removeTicket } from '../../src/domain/tickets/remove.js';
import { holdFor } from '../../src/domain/tickets/table.js';
import { contextFor, recordsOf } from '../../src/journal/decision.js';
import { BoardcastError } from '../../src/protocol/errors.js';
import { OPERATIONS } from '../../src/protocol/operations/index.js';
import { upTo } from '../support/calls.js';

const queueing = { keepForMs: 1_000, mayContinue: () => true };
const DECIDERS = {
  ...MODEL.commands,
  'tickets/remove': removeTicket,
  'claims/acquire': (project, input, context) =>
    acquire(project, claimRequest(input), queueing, context),
};

function newProject() {
  const project = MODEL.newProject('p');
  let steps = 0;
  /** Long work pauses at each ticket that it looks at, so its pauses count them. */
  function run(task) {
    for (let step, work = perform(task); ; steps++)
      if ((step = work.next()).done) return step.value;
  }
  function write(name, input) {
    const context = contextFor(project, { nowMs: 1, epoch: 'e', caller: {} }, () => 0);
    const checked = OPERATIONS[name].input.parse({ agent: 'a', ...input });
    const decision = run(() => DECIDERS[name](project, checked, context));
    finish(project.apply(recordsOf(project, decision, 1)));
    return decision;
  }
  function undoing(work) {
    project.undo.open();
    const result = work();
    finish(project.undo.close());
    return result;
  }
  function workOf(action) {
    steps = 0;
    action();
    return steps;
  }
  const take = (input) => write('tickets/take', input).answer;
  const list = (filters) =>
    run(() => MODEL.queries['tickets/list'](project, { limit: 100, ...filters })).tickets;
  const load = (tickets) =>
    write('tickets/import', { tickets: tickets.map((row) => ({ title: 't', ...row })) });
  return { undoing, workOf, project, write, take, list, load };
}

const agent = fc.constantFrom('a', 'b', 'c');
const KEYS = upTo(6).map(String);
const key = fc.constantFrom(...KEYS);
const paths = fc.subarray(['x', 'x/1', 'y'], { maxLength: 2 });
const label = fc.constantFrom(undefined, 'ui');
const status = fc.constantFrom('todo', 'todo', 'done');
const row = fc.record({
  key,
  title: fc.constant('t'),
  priority: fc.nat(2),
  paths,
  dependsOn: fc.array(key, { maxLength: 1 }),
  fields: fc.record({ labels: fc.subarray(['ui']) }),
});
const call = (name, fields) => fc.tuple(fc.constant(name), fc.record({ agent, ...fields }));
const calls = fc.oneof(
  call('tickets/import', { tickets: fc.tuple(row) }),
  call('tickets/update', { ticket: key, status, force: fc.constant(true) }),
  call('tickets/update', { ticket: key, assignee: agent }),
  call('tickets/remove', { ticket: key }),
  call('tickets/take', { label }),
  call('claims/acquire', { paths, mode: fc.constantFrom('shared', 'exclusive') }),
  call('claims/acquire', { paths, mode: fc.constant('shared') }),
  call('claims/release', {}),
);

test('take and list agree with a search of every ticket, also after writes that are undone', () => {
  const groups = fc.array(fc.tuple(fc.boolean(), fc.array(calls, { maxLength: 3 })), {
    minLength: 15,
    maxLength: 15,
  });
  const property = fc.property(groups, (story) => {
    const { undoing, project, write, take, list, load } = newProject();
    load(KEYS.map((key) => ({ key, paths: [['x/1'], ['x', 'y'], []][key % 3] })));
    const ready = (who, assignee, wanted) =>
      [...project.tickets.rows()].filter(
        (ticket) =>
          ticket.status === 'todo' &&
          ticket.assignee === assignee &&
          (!wanted || opened(ticket.fields)?.labels.includes(wanted)) &&
          ticket.dependsOn.every((id) => project.tickets.require(id).status === 'done') &&
          isFree(project, holdFor(ticket, who)),
      );
    const next = (who, wanted) =>
      [who, undefined].flatMap((assignee) =>
        ready(who, assignee, wanted).sort((left, right) => left.priority - right.priority),
      )[0];

    for (const [isUndone, group] of story) {
      const run = () => {
        for (const [name, input] of group) {
          try {
            write(name, input);
          } catch (error) {
            if (!(error instanceof BoardcastError)) throw error;
          }
        }
        expect(list({ ready: true })).toEqual(ready('', undefined));
      };
      if (isUndone) undoing(run);
      else run();
      for (const [who, wanted] of [['a'], ['b'], ['a'], ['c', 'ui']]) {
        const expected = next(who, wanted)?.id;
        expect(undoing(() => take({ agent: who, label: wanted })).ticket?.id).toBe(expected);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 8 });
});

test('tickets under claims are passed over once, whoever claims them next', () => {
  const { workOf, write, take, list, load } = newProject();
  load(upTo(1_500).map((at) => ({ key: `k${at}`, paths: [`src/${at}.ts`] })));
  const claim = (agent) => write('claims/acquire', { agent, paths: ['src'], mode: 'shared' });
  claim('one');
  expect(workOf(() => take({ agent: 'b' }))).toBe(1_500);
  const work = workOf(() => {
    write('claims/release', { agent: 'one' });
    claim('two');
    for (const at of upTo(100)) expect(take({ agent: `b${at}` }).ticket).toBeNull();
    expect(list({ ready: true })).toEqual([]);
  });
  expect(work).toBeLessThan(5);
  claim('three');
  take({ agent: 'two' });
  expect(workOf(() => ['three', 'two', 'three'].map((agent) => take({ agent })))).toBe(0);
});

test('beside a long chain, takes, filtered lists and cycle searches read few tickets', () => {
  const { workOf, write, take, list, load } = newProject();
  const chain = upTo(1_500).map((at) => ({ key: `k${at}`, dependsOn: [`k${at - 1}`] }));
  load([{ key: 'k0', status: 'review' }, ...chain, { key: 'end', status: 'done' }]);
  const work = workOf(() => {
    expect(take({}).ticket).toBeNull();
    expect([{ ready: true }, { assignee: 'a' }, { label: 'ui' }].flatMap(list)).toEqual([]);
    expect(list({ status: 'done' })).toHaveLength(1);
    write('tickets/update', { ticket: 'end', dependsOn: ['k1500'] });
    load([{ key: 'start' }, { key: 'k0', dependsOn: ['start'] }]);
  });
  expect(work).toBeLessThan(100);
  expect(() => write('tickets/update', { ticket: 'k0', dependsOn: ['end'] })).toThrow(
    /cycle k0 → end → k1500 .* → 1483 more → .* k1 → k0$/,
  );
});
