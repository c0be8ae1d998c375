import { JOIN_QUEUE_SECONDS, type Stage, unlessHeld, type Work } from './replay.js';

const TESTER = 'tester@demo';
const WRITER = 'writer@demo';
const RELEASER = 'releaser@demo';

/** Adds what no git log holds, around the last commit, so that every part of the board is in use. */
export async function playLastScene({ call, beat }: Stage, work: Work): Promise<void> {
  const { author, subject, areas: paths } = work.commit;

  const outline = `Outline the notes on: ${subject}`;
  await call('peers/announce', { agent: WRITER, intent: outline, paths: ['docs'] });
  const outlined = await call('tickets/create', { agent: WRITER, title: outline, status: 'done' });
  await call('tickets/create', {
    agent: WRITER,
    title: `Write the notes on: ${subject}`,
    priority: 3,
    paths: ['docs'],
    dependsOn: [outlined.ticket.id, work.ticket],
  });
  await call('peers/detach', { agent: WRITER });
  await beat();

  const intent = `Test: ${subject}`;
  await call('peers/announce', { agent: TESTER, intent, paths });
  const ticket = (await call('tickets/create', { agent: TESTER, title: intent, priority: 1 }))
    .ticket.id;
  await call('tickets/take', { agent: TESTER, ticket });
  await call('tickets/update', { agent: TESTER, ticket, progress: 0.4 });
  await beat();

  const locks = ['merge:main'];
  await unlessHeld(call('claims/acquire', { agent: author, locks, intent: `Merge: ${subject}` }));
  await call('peers/announce', { agent: RELEASER, intent: 'Cut the next release' });
  for (const agent of [TESTER, RELEASER]) {
    await unlessHeld(call('claims/acquire', { agent, locks, waitSeconds: JOIN_QUEUE_SECONDS }));
  }
  await beat();

  await call('messages/send', { agent: RELEASER, text: 'Major or minor release?', ask: true });
  const note = 'The usual cases pass. The error cases are still to be written.';
  await call('handovers/publish', { agent: TESTER, ticket, note });
}
