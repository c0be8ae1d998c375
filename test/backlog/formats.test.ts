import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { decodeText } from '../../src/common/text-encoding.js';
import { outline, read, sample, ticketsOf } from './read.js';

test.each([
  [
    'jira.csv',
    'Jira CSV',
    ['SHOP-1 done 1 cart,design <', 'SHOP-2 doing 0 cart < SHOP-1', 'SHOP-3 todo 3 < SHOP-2'],
  ],
  [
    'linear.csv',
    'Linear CSV',
    ['ENG-1 review 0 Bug,Search <', 'ENG-2 todo < ENG-1', 'ENG-3 done 3 Search <'],
  ],
  ['sheet.csv', 'CSV', ['1 done 1 db <', '2 todo 2 api,db < 1', '3 doing 3 < 1,2']],
  [
    'beads.jsonl',
    'Beads JSON Lines',
    ['shop-a1 doing 1 < shop-a1.1', 'shop-a1.1 todo 0 cart < shop-b2', 'shop-b2 done 2 <'],
  ],
  [
    'task-master.json',
    'task-master JSON',
    [
      'tm-1 done 1 <',
      'tm-2 todo 3 < tm-1,tm-2.1,tm-2.2,tm-2.3',
      'tm-2.1 doing 3 < tm-1',
      'tm-2.2 todo 3 < tm-2.1,tm-1',
      'tm-2.3 done 3 < tm-2.2,tm-1',
      'tm-search-1 review search <',
    ],
  ],
  [
    'azure.csv',
    'Azure DevOps CSV',
    ['41 todo 2 < 42,43', '42 doing 1 cart,api <', '43 done 3 <', '44 todo 1 <'],
  ],
  [
    'trello.csv',
    'Trello CSV',
    ['65f0a1 todo shop <', '65f0a2 done <', '65f0a3 hold <', '65f0a4 done <'],
  ],
  [
    'jira-spanish.csv',
    'CSV',
    ['TDA-1 done 1 carrito <', 'TDA-2 doing 2 <', 'TDA-3 todo 3 <', 'TDA-4 hold <'],
  ],
  [
    'github.json',
    'GitHub JSON',
    [
      'gh-6 hold <',
      'gh-5 hold blocked <',
      'gh-4 todo < gh-1',
      'gh-3 todo < gh-1,gh-4',
      'gh-1 todo <',
    ],
  ],
])('%s has its keys, statuses, priorities, labels and dependencies', (name, format, expected) => {
  const lines = ticketsOf(sample(name)).map(({ key, status, hold, priority, fields, dependsOn }) =>
    [key, hold ? 'hold' : status, priority, fields.labels, '<', dependsOn]
      .join(' ')
      .replace(/ +/g, ' ')
      .trim(),
  );
  expect([read(sample(name)).format, lines]).toEqual([format, expected]);
});

test('long texts make the body, and other columns go into fields', () => {
  expect(ticketsOf(sample('jira.csv'))[0]).toMatchObject({
    body: 'Keep it small, and "plain".',
    fields: { Assignee: 'Zoë', Status: 'Done', Comment: ['first', 'second'] },
  });
  expect(ticketsOf(sample('linear.csv'))[0].body).toBe('- cold start is slow');
  expect(ticketsOf(sample('sheet.csv'))[0].paths).toEqual(['db/{a,b}.sql', 'docs']);
  expect(ticketsOf(sample('beads.jsonl'))[1]).toMatchObject({
    body: 'Add tax.\n\n## Acceptance criteria\n\nTotals match.',
    fields: { issue_type: 'task', links: [{ type: 'parent-child', key: 'shop-a1' }] },
  });
  expect(ticketsOf(sample('task-master.json'))[1].body).toBe(
    'Show it.\n\n## Details\n\nRead it from the store.',
  );
});

test.each([
  ['{"id":"x-2","title":"T","status":"open"}', [{ key: 'x-2' }]],
  ['{"tasks":[{"id":1,"title":"T","priority":"high"}]}', [{ key: 'tm-1', priority: 1 }]],
  ['{"title":"T","paths":["src "]}', [{ paths: ['src'] }]],
  ['Summary,Issue key,Status\nOne,AB-1,To Do', [{ key: 'AB-1', title: 'One' }]],
  [
    'sep=;\r\nMy plan;\r\n;\r\n TITLE ;priority\r\nA, b;1,5\r\n;\r\n',
    [{ title: 'A, b', priority: 1.5 }],
  ],
  ['Name\tState\nA 5" disk\tClosed', [{ title: 'A 5" disk', status: 'done' }]],
  ['ID,Title,Blocked by\n1.0,a,n/a\n2.0,b,1.0', [{ key: '1', hold: null }, { dependsOn: ['1'] }]],
  ['// exported today\n[{"title":"T"}]', [{ key: 'T' }]],
  ['Title\nOne, two', [{ title: 'One, two' }]],
  ['Task,Type\nOne,Task', [{ title: 'One', fields: { Type: 'Task' } }]],
  ['Key,Title\n1,a\nKey,Labels,Title\n2,x,b', [{ title: 'a' }, { title: 'b' }]],
])('%j is read', (file, tickets) => {
  expect(ticketsOf(file)).toMatchObject(tickets);
});

test("Asana's completed tasks are done, and its sections, parts and dependencies are read", () => {
  expect(outline(sample('asana.csv').replaceAll('120700000000000', ''))).toEqual([
    '1 done',
    '2 doing',
    '3 todo 1,2,4',
    '4 todo 1,2',
    '5 hold',
  ]);
});

test.each([
  ['Zusammenfassung,Vorgangsschlüssel,Status', 'Fertig'],
  ['Résumé;Clé de ticket;État', 'Terminé'],
  ['Resumo,Chave da item,Status', 'Concluído'],
  ['Тема,Ключ проблемы,Статус', 'Готово'],
  ['要約,課題キー,ステータス', '完了'],
  ['概要,问题关键字,状态', '已完成'],
])('the headings %s are read', (headings, status) => {
  const file = `${headings}\n${['T', 'A-1', status].join(headings.includes(';') ? ';' : ',')}`;
  expect(outline(file)).toEqual(['A-1 done']);
});

test.each(['Blocked', 'On hold', 'deferred', 'Blocked by legal', 'UAT'])(
  'the status %s is a hold, in every format',
  (status) => {
    for (const file of [
      `Title,Status\nT,${status}`,
      JSON.stringify({ id: 'x-1', title: 'T', status, issue_type: 'task' }),
      JSON.stringify({ tasks: [{ id: 1, title: 'T', status, subtasks: [{ id: 1, title: 'S' }] }] }),
    ]) {
      const [ticket, ...parts] = ticketsOf(file);
      expect(ticket).toMatchObject({ status: 'todo', hold: expect.stringContaining(status) });
      for (const { hold } of parts) expect(hold).toBe('It is part of tm-1, which is on hold');
    }
  },
);

test('what is unknown is reported with its flag, and the flag maps it', () => {
  const file = 'What,Stage,Priority,Name\na,UAT,Soonish,Al';
  const column = [['what', 'title']];
  expect(read(file, { column }).warnings).toMatch(/Stage.*--column 'HEADING=status'.\n.*"Soonish"/);
  column.push(['Stage', 'status']);
  expect(read(file, { column }).warnings).toMatch(/on hold: "UAT".*--status/);
  expect(ticketsOf(file, { column, status: [['uat', 'review']] })).toMatchObject([
    { title: 'a', status: 'review', hold: null, fields: { Name: 'Al' } },
  ]);
  expect(() => read(file, { column: [...column, ['Who', 'body']] })).toThrow(
    'no column is headed "Who"',
  );
  expect(
    ticketsOf('{"what":"a","due":1}', { column: [column[0], ['due', 'fields']] }),
  ).toMatchObject([{ title: 'a', fields: { due: 1 } }]);
});

test('the links that block in Beads block here', () => {
  const bead = (id, type?, on?) =>
    JSON.stringify({
      id,
      title: id,
      status: 'open',
      dependencies: type && [{ type, depends_on_id: on }],
    });
  const file = [
    bead('first'),
    bead('epic', 'blocks', 'first'),
    bead('child', 'parent-child', 'epic'),
    bead('gate', 'waits-for', 'epic'),
    bead('else', 'conditional-blocks', 'first'),
    bead('aside', 'related', 'first'),
    bead('freed', 'blocks', 'gone'),
    '{"id":"gone","status":"tombstone"}',
  ];
  expect(outline(file.join('\n'))).toEqual([
    'first todo',
    'epic todo child,first',
    'child todo first',
    'gate todo child',
    'else todo first',
    'aside todo',
    'freed todo',
  ]);
});

test('repeated ids and a cycle among finished tasks are imported, with warnings', () => {
  const task = (id, status, more) => ({ id, title: 'T', status, ...more });
  const subtasks = [task(1), task(1), task(2, 'pending', { dependencies: [1] })];
  const file = JSON.stringify({
    tasks: [
      task(1, 'done', { dependencies: [2] }),
      task(2, 'done', { dependencies: [1] }),
      task(3, 'pending', { subtasks }),
    ],
  });
  expect(outline(file)).toEqual([
    'tm-1 done',
    'tm-2 done tm-1',
    'tm-3 todo tm-3.1,tm-3.1~2,tm-3.2',
    'tm-3.1 todo',
    'tm-3.1~2 todo',
    'tm-3.2 todo tm-3.1,tm-3.1~2',
  ]);
  expect(read(file).warnings).toMatch(/Repeated ids.*tm-3.1~2.*\n.*cycle.*tm-1 → tm-2/);
  expect(() => read(file.replaceAll('done', 'pending'))).toThrow('would close the cycle');
});

test.each([
  ['What,Type\nOne,Task\nTwo,Bug', "name that column with --column 'HEADING=title'"],
  ['{"id":"a","title":"T","status":"tombstone"}', 'every row of this Beads file is deleted'],
  ['Here it is:\n```json\n[{"title":"T"}]\n```', 'line 2: begins a Markdown code fence'],
  ['{"title":"T","status":"dne"}', "--status 'NAME=todo'"],
  ['Title,Notes\na,"b\nc"\nd,e,f', 'row 3 (line 4): has more cells than the 2 headings'],
  ['Title,Notes\na,"b\nc,"d"\n', 'row 2 (line 2): has a quote that is out of place'],
  ['Summary,Key\na,1\nTotal,', 'row 3 (line 3): has no key'],
  ['Title,Notes\n,b', 'row 2 (line 2): title: is required'],
  ['{"id":"a","title":"T","description":"","paths":[]}', "--column, as in 'description=body'"],
  ['{"tasks":[\n{"id":1,\n"title":NaN}]}', 'InvalidSymbol on line 3'],
  ['{"tasks":[{"title":"T"}]}', 'master.tasks[0]: id: is required'],
  ['PK\x03\x04\0\0\0\0', 'is not text, but application/zip'],
])('%j is refused with its cause', (file, message) => {
  expect(() => read(file)).toThrow(message);
});

test.each([
  ['utf8', 'Café 日本'],
  ['cp1252', 'Größe – 5 €'],
])('%s is recognised by the last line of a long file', (encoding, last) => {
  const text = `${'a plain row\n'.repeat(20_000)}${last}`;
  expect(decodeText(iconv.encode(text, encoding)).text.slice(-last.length)).toBe(last);
});

test.each([
  ['cp1250', 'Poprawić błąd'],
  ['cp1252', 'Don’t – ever'],
  ['cp1252', 'Añadir el menú del café'],
  ['cp1251', 'Исправить ошибку'],
  ['cp1253', 'Διόρθωση σφάλματος'],
  ['cp1254', 'Girişteki hatayı düzelt'],
])('a short file in %s is recognised: %s', (encoding, title) => {
  expect(ticketsOf(iconv.encode(`Title,Status\n${title},Open\n`, encoding))[0].title).toBe(title);
});

describe('a file of tickets', () => {
  const issues = [
    { number: 7, title: 'Café } "é"', body: 'a\r\nb', state: 'OPEN', labels: [{ name: 'bug' }] },
    { number: 8, title: 'Old', body: null, state: 'CLOSED', labels: [] },
  ];
  const pretty = JSON.stringify(issues, null, 2).replaceAll('\n', '\r\n');
  const lines = issues.map((issue) => JSON.stringify(issue));

  test('may be empty', () => {
    expect(ticketsOf(Buffer.from('\ufeff[]\r\n', 'utf16le'))).toEqual([]);
  });

  test.each([
    ['an array', JSON.stringify(issues)],
    ['a BOM and CRLF', `\ufeff${pretty}`],
    ['UTF-16', Buffer.from(`\ufeff${pretty}\r\n`, 'utf16le')],
    ['UTF-16, big-endian and unmarked', Buffer.from(pretty, 'utf16le').swap16()],
    ['lines, some blank', `\n${lines.join('\r\n  \r\n')}\n\n`],
    ['pages of arrays', `[${lines.join('][')}]`],
    ['printed objects', issues.map((issue) => JSON.stringify(issue, null, 2)).join('\n')],
  ])('is read from %s', (_form, bytes) => {
    expect(ticketsOf(bytes)).toEqual([
      {
        key: 'gh-7',
        title: 'Café } "é"',
        body: 'a\r\nb',
        status: 'todo',
        hold: null,
        fields: { number: 7, labels: ['bug'] },
      },
      { key: 'gh-8', title: 'Old', status: 'done', hold: null, fields: { number: 8, labels: [] } },
    ]);
  });

  test('may give numbers for keys, and text for a priority', () => {
    expect(
      ticketsOf('{"id":2,"title":"a","priority":"1","dependsOn":[1]}{"id":1,"title":"b"}'),
    ).toEqual([
      { key: '2', title: 'a', priority: 1, dependsOn: ['1'] },
      { key: '1', title: 'b' },
    ]);
  });

  test.each([
    ['{"title":"a"}\n\n{"title":}', 'row 2 (line 3): is not JSON'],
    ['{"title":"a"\n{"title":"b"}', 'row 1 (line 1): is not JSON'],
    ['[{"title":"a"},\r\n7]', 'row 2 (line 2): is not a JSON object'],
    ['[{"title":"a"},\n', 'the closing ] is missing'],
    ['{"title":"a"}\n{"title":"a"}', 'row 2 (line 2): key: "a" is that of row 1 (line 1) too'],
    ['{"number":null,"title":"a"}', 'row 1 (line 1): number: must be a whole number'],
    ['{"number":1,"title":"a","state":"WIP"}', 'row 1 (line 1): state: must be OPEN or CLOSED'],
  ])('is refused for %j', (bytes, message) => {
    expect(() => read(bytes)).toThrow(message);
  });
});
