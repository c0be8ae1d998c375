import { expect, test } from 'vitest';
import { answerLines } from '../../src/cli/operations/answer.js';

const parcels = [
  { note: 'n'.repeat(80), id: 'p1', commit: 'a'.repeat(40), sentAtMs: Date.now() - 7_200_000 },
  { id: 'p2', to: ['a', 'b', 'c', 'd'] },
];

test('rows that have no view of their own are shown as a table', () => {
  const lines = answerLines('parcels/list', { parcels, next: 'p2' }, {});
  expect(lines.map((line) => line.split(/ {2,}/))).toEqual([
    ['ID', 'COMMIT', 'SENT', 'TO', 'NOTE'],
    ['p1', 'a'.repeat(10), expect.stringMatching(/^2.* ago$/), '-', 'n'.repeat(80)],
    ['p2', '-', '-', 'a, b, c and 1 more'],
    ['There is more: add --after p2'],
  ]);
});

test('a row that was asked for by name is shown in full', () => {
  const lines = answerLines('parcels/list', { parcels: [parcels[1]] }, { parcel: 'p2' });
  expect(lines).toEqual(['parcel p2', '  to  a, b, c, d']);
});
