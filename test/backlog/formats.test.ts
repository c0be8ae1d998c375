import { readFileSync } from 'node:fs';
import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { readBacklog } from '../../src/backlog/read.js';
import { decodeText } from '../../src/common/text-encoding.js';

const read = (file, statuses?) => readBacklog(decodeText(Buffer.from(file)).text, statuses);
const ticketsOf = (file, statuses?) => read(file, statuses).entries.map(({ ticket }) => ticket);
const sample = (name) => readFileSync(new URL(`samples/${name}`, import.meta.url), 'utf8');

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
    ['shop-a1 doing 1 <', 'shop-a1.1 todo 0 cart < shop-b2', 'shop-b2 done 2 <'],
  ],
  [
    'task-master.json',
    'task-master JSON',
    [
      'tm-1 done 1 <',
      'tm-2 todo 3 < tm-1,tm-2.1,tm-2.2,tm-2.3',
      'tm-2.1 doing 3 < tm-1',
      'tm-2.2 todo 3 < tm-1,tm-2.1',
      'tm-2.3 done 3 < tm-1,tm-2.2',
      'tm-search-1 review search <',
    ],
  ],
])('%s has its keys, statuses, priorities, labels and dependencies', (name, format, expected) => {
  const lines = ticketsOf(sample(name)).map(
    ({ key, status = 'todo', priority, fields, dependsOn }) =>
      [key, status, priority, fields.labels, '<', dependsOn].join(' ').replace(/ +/g, ' ').trim(),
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
  ['Title\nOne, two', [{ title: 'One, two' }]],
  ['Task,Type\nOne,Task', [{ title: 'One', fields: { Type: 'Task' } }]],
  ['Key,Title\n1,a\nKey,Labels,Title\n2,x,b', [{ title: 'a' }, { title: 'b' }]],
])('%j is read', (file, tickets) => {
  expect(ticketsOf(file)).toMatchObject(tickets);
});

test('an unknown status or priority is reported, and a status can be mapped', () => {
  const file = 'Title,Status,Priority\na,Erledigt,Hoch';
  expect(read(file).warnings.join()).toMatch(/todo: "Erledigt".*fields: "Hoch"/);
  expect(ticketsOf(file, [['erledigt', 'done']])[0].status).toBe('done');
});

test.each([
  ['Titel,Typ\nEins,Task\nZwei,Bug', 'neither JSON nor CSV with one of the columns Title'],
  ['Title,Notes\na,"b\nc"\nd,e,f', 'row 3 (line 4): has more cells than the 2 headings'],
  ['Title,Notes\na,"b\nc,"d"\n', 'row 2 (line 2): has a quote that is out of place'],
  ['Summary,Key\na,1\nTotal,', 'row 3 (line 3): has no key'],
  ['Title,Notes\n,b', 'row 2 (line 2): title: is required'],
  ['{"id":"a","title":"T","description":"","paths":[]}', 'description: is not a known field'],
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

describe('a file of tickets', () => {
  const issues = [
    { number: 7, title: 'Café } "é"', body: 'a\r\nb', state: 'OPEN', labels: [{ name: 'bug' }] },
    { number: 8, title: 'Old', body: null, state: 'CLOSED', labels: [] },
  ];
  const pretty = JSON.stringify(issues, null, 2).replaceAll('\n', '\r\n');
  const lines = issues.map((issue) => JSON.stringify(issue));

  test('may be empty, also in unmarked UTF-16', () => {
    expect(ticketsOf(Buffer.from('[]', 'utf16le'))).toEqual([]);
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
      { key: 'gh-7', title: 'Café } "é"', body: 'a\r\nb', fields: { number: 7, labels: ['bug'] } },
      { key: 'gh-8', title: 'Old', status: 'done', fields: { number: 8, labels: [] } },
    ]);
  });

  test('may give numbers for keys, and text for a priority', () => {
    expect(ticketsOf('{"id":2,"title":"a","priority":"1","dependsOn":[1]}')).toEqual([
      { key: '2', title: 'a', priority: 1, dependsOn: ['1'] },
    ]);
  });

  test.each([
    ['{"title":"a"}\n\n{"title":}', 'row 2 (line 3): is not JSON'],
    ['{"title":"a"\n{"title":"b"}', 'row 1 (line 1): is not JSON'],
    ['[{"title":"a"},\r\n7]', 'row 2 (line 2): is not a JSON object'],
    ['[{"title":"a"},\n', 'the closing ] is missing'],
    ['{"title":"a"}\n{"title":"a"}', 'row 2 (line 2): has the same key as row 1 (line 1)'],
    ['{"number":null,"title":"a"}', 'row 1 (line 1): number: must be a whole number'],
    ['{"number":1,"title":"a","state":"WIP"}', 'row 1 (line 1): state: must be OPEN or CLOSED'],
  ])('is refused for %j', (bytes, message) => {
    expect(() => read(bytes)).toThrow(message);
  });
});
