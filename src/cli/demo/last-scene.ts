import { JOIN_QUEUE_SECONDS, type Stage, unlessHeld, type Work } from './replay.js';

const TESTER = 'tester@demo';
const WRITER = 'writer@demo';
const RELEASER = 'releaser@demo';
const PORTER = 'porter@demo';

/** A lease that nobody renews, and that has run out by the time anybody looks. */
const FLEETING_SECONDS = 0.05;

/** Adds what no git log holds, around the last commit, so that every part of the board is in use. */
export async function playLastScene({ call, beat }: Stage, work: Work): Promise<void> {
  const { hash, author, subject, areas: paths } = work.commit;

  const body = 'The tests pass on Linux.\n\n- [x] Build\n- [ ] Run the tests';
  const left = await call('tickets/create', {
    agent: PORTER,
    title: 'Try it on another platform',
    body,
    fields: { labels: ['platform'] },
  });
  const lease = { ticket: left.ticket.id, ttlSeconds: FLEETING_SECONDS };
  await call('tickets/take', { agent: PORTER, ...lease });

  const outline = `Outline the notes on: ${subject}`;
  await call('peers/announce', { agent: WRITER, intent: outline, paths: ['docs'] });
  const outlined = await call('tickets/create', { agent: WRITER, title: outline, status: 'done' });
  const notes = {
    key: `notes-${hash}`,
    title: `Write the notes on: ${subject}`,
    body: `Say **what** \`${hash}\` changes for users, and how to upgrade.`,
    priority: 3,
    paths: ['docs'],
    dependsOn: [outlined.ticket.id, work.ticket],
    fields: { labels: ['docs'] },
  };
  await call('tickets/import', { agent: WRITER, tickets: [notes] });
  const text = 'The outline is done. I will go on once the review is in.';
  await call('messages/send', { agent: WRITER, ticket: notes.key, text });
  await call('peers/detach', { agent: WRITER });
  await beat();

  const intent = `Test: ${subject}`;
  await call('peers/announce', { agent: TESTER, intent, paths });
  const ticket = (await call('tickets/create', { agent: TESTER, title: intent, priority: 1 }))
    .ticket.id;
  await call('tickets/take', { agent: TESTER, ticket });
  await call('tickets/update', { agent: TESTER, ticket, progress: 0.4 });
  await beat();

  const locks = ['deploy:staging'];
  await unlessHeld(call('claims/acquire', { agent: author, locks, intent: `Deploy: ${subject}` }));
  await call('peers/announce', { agent: RELEASER, intent: 'Cut the next release' });
  for (const agent of [TESTER, RELEASER]) {
    await unlessHeld(call('claims/acquire', { agent, locks, waitSeconds: JOIN_QUEUE_SECONDS }));
  }
  await beat();

  await call('messages/send', {
    agent: RELEASER,
    text: 'Is this a major or a minor release?',
    ask: true,
  });
  const note = 'The usual cases pass. The error cases are still to be written.';
  await call('handovers/publish', { agent: TESTER, ticket, note });
}
