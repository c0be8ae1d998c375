import { expect, test } from 'vitest';
import { watchdog } from '../../src/runtime/watchdog.js';

/** Each look comes as long after the last as the test says. */
function watching(phase) {
  let nowMs = 0;
  let due;
  const clock = { monotonic: () => nowMs, after: (_ms, task) => ((due = task), () => {}) };
  let beats = 0;
  const stuck = [];
  watchdog(
    clock,
    () => ({ phase, progress: beats }),
    (stillMs) => stuck.push(stillMs),
  );
  const look = (times, afterMs = 1_000) => {
    for (let time = 0; time < times; time += 1) {
      nowMs += afterMs;
      due();
    }
  };
  return { look, stuck, beat: () => (beats += 1) };
}

test('a thread is stuck after 30 s without a beat, and is reported once', () => {
  const { look, stuck, beat } = watching('running');
  look(29);
  beat();
  look(30);
  expect(stuck).toEqual([]);
  look(100);
  expect(stuck).toEqual([30_000]);
});

test('time that the process spent suspended or starved does not count', () => {
  const { look, stuck } = watching('running');
  look(1, 8 * 3_600_000);
  look(100, 2_000);
  look(29);
  expect(stuck).toEqual([]);
});

test('a start may take ten minutes', () => {
  const { look, stuck } = watching('starting');
  look(599);
  expect(stuck).toEqual([]);
  look(1);
  expect(stuck).toEqual([600_000]);
});
