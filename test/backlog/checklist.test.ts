import { expect, test } from 'vitest';
import { outline, read, sample, ticketsOf } from './read.js';

const list = (...tasks) =>
  tasks.map((task) => (/^[#\s-]/.test(task) ? task : `- [ ] ${task}`)).join('\n');

test("Spec Kit's tasks wait for their phase, their place and what they name", () => {
  const { tickets, warnings } = read(sample('spec-kit.md'), { file: 'specs/tasks.md' });
  expect(outline(sample('spec-kit.md'))).toEqual([
    'T001 done',
    'T002 todo T001',
    'T003 todo T001',
    'T004 todo T002,T003',
    'T005 todo T002,T003',
    'T006 todo T002,T003,T004,T005',
    'T007 todo T006',
    'T008 todo T007',
  ]);
  expect(tickets.map(({ paths }) => paths.join())).toEqual([
    '',
    '.oxlintrc.json,package.json',
    'docs/guide.md',
    'src/models/order.ts',
    'src/models/menu.ts',
    'src/app/(shop)/[id]/route.ts',
    'src/app/(shop)/[id]/route.ts',
    'src/models,README.md',
  ]);
  expect(tickets[2].title).toBe('Write the guide in docs/guide.md');
  expect(tickets[5]).toMatchObject({
    body: '- [ ] It refuses an empty order\n\nFrom specs/tasks.md, under "Phase 2: Orders (Priority: P1)".',
    fields: { labels: ['US1'] },
  });
  expect(warnings).toMatch(/Skipped 1 item .* line 29/);
});

test("Kiro's tasks run in order, and a requirement is no dependency", () => {
  expect(outline(sample('kiro.md'))).toEqual([
    '1 done',
    '2 todo 2.1,2.2',
    '2.1 todo 1',
    '2.2 todo 2.1',
    '3 todo 2.2',
  ]);
  expect(ticketsOf(sample('kiro.md'))[2].paths).toEqual(['src/cart/store.ts']);
});

test.each([
  ['plain tasks are independent', list('a', '- [X] b', '- [?] c'), 'a todo|b done|c hold'],
  [
    'so are those with ids and no [P]',
    list('T1 a', 'T2 b', 'T3 c, after T01'),
    'T1 todo|T2 todo|T3 todo T1',
  ],
  [
    'a title names a task',
    list('Set up', 'Ship (depends on set up)'),
    'Set up todo|Ship todo Set up',
  ],
  [
    'a task that is nowhere holds',
    list('T1 a (depends on T9)', 'T2 needs UTF-8'),
    'T1 hold|T2 todo',
  ],
  [
    'phases are in order',
    list('# Phase 1', 'a', 'b', '# Phase 2', 'c'),
    'a todo|b todo|c todo a,b',
  ],
  [
    'a tick out of turn frees nothing',
    list('1. a', '- [x] 2. b', '3. c'),
    '1 todo|2 done 1|3 todo 1,2',
  ],
  [
    'what is named beats the order',
    list('T1 [P] a', 'T2 b (depends on T4)', 'T3 c', 'T4 d'),
    'T1 todo|T2 todo T4|T3 todo T1|T4 todo T3',
  ],
  [
    'a repeated id is two tasks',
    list('T1 a', 'T1 b', 'T2 c (depends on T1)'),
    'T1 todo|T1~2 todo|T2 todo T1,T1~2',
  ],
  [
    'a detail may name them',
    list('**AB-1**: a', 'AB-2: b', 'AB-3: c', '\t- **Depends on:** AB-1 (a) and AB-2'),
    'AB-1 todo|AB-2 todo|AB-3 todo AB-1,AB-2',
  ],
  [
    'a line may wrap',
    list('T1 a', 'T2 b (depends', '  on T1)').replaceAll('\n', '\r\n'),
    'T1 todo|T2 todo T1',
  ],
  [
    'a section may name them',
    list('T1 a', 'T2 b', 'T3 c', '# Order', '- T2 depends on T1', '- T2 blocks T3'),
    'T1 todo|T2 todo T1|T3 todo T2',
  ],
  ['a table above is no CSV', `| Task | Status |\n|-|-|\n\n${list('a')}`, 'a todo'],
])('%s', (_name, file, expected) => {
  expect(outline(file).join('|')).toBe(expected);
});

test.each([
  [
    'Move src/a.ts:12 to "lib/b.ts" (and test/b.test.ts).',
    ['src/a.ts', 'lib/b.ts', 'test/b.test.ts'],
  ],
  [
    'Cover **api/{a,b}.py**, `web/**/*.css` and ./assets/',
    ['api/{a,b}.py', 'web/**/*.css', 'assets'],
  ],
  [
    'Edit pkg/__init__.py, src\\win.ts and `docs/read me.md`',
    ['pkg/__init__.py', 'src/win.ts', 'docs/read me.md'],
  ],
  ['Add CI/CD, e.g. React/Next.js v1.2 with @scope/pkg and user.name', []],
  ['Call https://example.com/a.json, /etc/app.conf and ../up.ts; see docs/api.md', []],
  ['Pass `npm test -- test/a.ts` as in [the notes](docs/notes.md)', []],
  ['Style it\n  - Files: `theme`, web/parts', ['theme', 'web/parts']],
])('the paths of %j', (text, paths) => {
  expect(ticketsOf(list(text))[0].paths).toEqual(paths);
});
