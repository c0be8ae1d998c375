// What is stored, or called, to try the two promises. A feature that stores something adds a
// chapter, named after an operation that it needs: a build without that operation skips it.
// `readAll` finds new lists by itself.
const MINUTE_MS = 60_000;
const ttlSeconds = 86_400;

export const OPTIONS = { nowMs: Date.UTC(2026, 0, 1), retainMs: MINUTE_MS };

/** The released build runs these, and must go on doing so. Give them no newer field. */
const RELEASED = {
  async 'projects/remove'({ as, ann, advance }) {
    await ann('events/append', { events: [{ kind: 'app.pruned' }, { kind: 'app.pruned' }] });
    await as('ann', 'gone')('tickets/create', { title: 'Goes with its project' });
    await as('ann', 'gone')('projects/remove');
    await advance(2 * MINUTE_MS);
  },

  async 'tickets/create'({ ann, bob, once }) {
    const cart = { title: 'Cart für 🛒', paths: ['src/cart'], fields: { size: [3, null] } };
    const { id } = (await ann('tickets/create', cart)).ticket;
    await once('tickets/create', { title: 'Pay', body: 'long '.repeat(5_000), dependsOn: [id] });
    await bob('tickets/take', { ticket: id, ttlSeconds });
    await bob('tickets/update', { ticket: id, progress: 0.5, priority: 1 });
    const tickets = [
      { key: 'gh-1', title: 'Imported', status: 'done' },
      { key: 'gh-2', title: 'After it', dependsOn: ['gh-1'] },
    ];
    await ann('tickets/import', { tickets });
    const { ticket } = await ann('tickets/create', { title: 'Removed' });
    await ann('tickets/remove', { ticket: ticket.id });
  },

  async 'claims/acquire'({ ann, bob, once }) {
    const wish = { paths: ['docs/**'], locks: ['deploy'], intent: 'Docs', ttlSeconds };
    const { claim } = await once('claims/acquire', wish);
    await ann('claims/renew', { claims: [claim.id] });
    await bob('claims/acquire', { files: ['a*.txt'], mode: 'shared', ttlSeconds });
    await bob('claims/check', { files: ['docs/a.md'] });
    await bob('claims/acquire', { locks: ['expires'], ttlSeconds: 1 });
    const brief = await bob('claims/acquire', { locks: ['released'] });
    await bob('claims/release', { claim: brief.claim.id });
    // It waits until the server stops, and keeps its place.
    bob('claims/acquire', { paths: ['docs/a.md'], waitSeconds: 45 }).catch(() => {});
  },

  async 'reviews/request'({ ann, bob }) {
    const ticket = (await ann('tickets/create', { title: 'Reviewed' })).ticket.id;
    const ask = async (input) => (await ann('reviews/request', input)).review.id;
    const review = await ask({ subject: 'Stale', ticket });
    await bob('reviews/answer', { review, verdict: 'changes', note: 'Not yet' });
    await ask({ subject: 'Open', reviewer: 'bob@laptop', commit: 'abc123', ticket });
    await bob('reviews/answer', { review: await ask({ subject: 'Fine' }), verdict: 'approve' });
    await ann('reviews/withdraw', { review: await ask({ subject: 'Withdrawn' }) });
  },

  async 'handovers/publish'({ ann, bob }) {
    const offer = async (note) => {
      const { claim } = await ann('claims/acquire', { paths: [note], ttlSeconds });
      const input = { note, to: 'bob@laptop', claims: [claim.id] };
      return { handover: (await ann('handovers/publish', input)).handover.id };
    };
    await offer('open');
    await bob('handovers/take', await offer('taken'));
    await ann('handovers/withdraw', await offer('withdrawn'));
  },

  async 'graphs/write'({ ann }) {
    await ann('graphs/register', { graph: 'modules' });
    const lines = { entity: 'cart', attribute: 'lines', value: 120 };
    const imports = { entity: 'cart', attribute: 'imports', ref: 'money' };
    const old = { entity: 'till', attribute: 'lines', value: { was: true } };
    for (const graph of ['root', 'modules']) {
      await ann('graphs/write', { graph, assert: [lines, imports, old] });
      await ann('graphs/write', { graph, retract: [old] });
    }
  },

  async 'events/commit'({ as, ann }) {
    const nobody = as(undefined);
    for (const consumer of ['mailer', 'forgotten']) {
      await nobody('events/commit', { consumer, offset: 4 });
      await nobody('graph-events/commit', { graph: 'modules', consumer, offset: 1 });
    }
    await ann('consumers/remove', { consumer: 'forgotten' });
    await ann('graph-consumers/remove', { graph: 'modules', consumer: 'forgotten' });
  },

  async 'peers/attach'({ ann }) {
    await ann('peers/attach');
    await ann('peers/announce', { intent: 'Tidy up', paths: ['src'], name: 'tidy' });
    await ann('peers/heartbeat');
    await ann('peers/withdraw', { name: 'tidy' });
    await ann('peers/detach');
  },

  async 'tokens/create'({ ann, secrets }) {
    secrets.admin = (await ann('tokens/create', { role: 'admin', name: 'root' })).secret;
    const held = { role: 'read', projects: ['shop'], agents: ['ci*'] };
    secrets.reader = (await ann('tokens/create', held)).secret;
    const { token, secret } = await ann('tokens/create', { role: 'write' });
    await ann('tokens/revoke', { id: token.id });
    secrets.revoked = secret;
  },
};

/** Later features, as in `async 'notes/add'({ ann }) { await ann('notes/add', { text: 'Hi' }); }`. */
const LATER = {
  async 'inbox/list'({ as, ann, bob, advance }) {
    const after = { title: 'After', body: 'x'.repeat(10_000), dependsOn: ['base'] };
    const tickets = [
      { key: 'base', title: 'Removed in slices' },
      { key: 'left', title: 'Abandoned', status: 'doing' },
      { key: 'kept', title: "A person's", paths: ['kept'] },
      ...Array.from({ length: 100 }, (_, at) => ({ ...after, key: `after-${at}` })),
    ];
    await ann('tickets/import', { tickets: tickets.slice(0, 50) });
    await ann('tickets/import', { tickets: tickets.slice(50) });
    await ann('tickets/update', { ticket: 'after-0', assignee: 'bob' });
    await ann('reviews/request', { subject: 'Outlives its ticket', ticket: 'base' });
    await ann('tickets/remove', { ticket: 'base' });
    await as('gone')('tickets/take', { ticket: 'left', lease: true, ttlSeconds: 1 });
    await as('gone')('tickets/take', { ticket: 'kept', ttlSeconds: 1 });
    const { handover } = await as('gone')('handovers/publish', { note: 'Late', ticket: 'kept' });
    await advance(1_000);
    await bob('handovers/take', { handover: handover.id, person: true });
    await bob('tickets/take', { lease: true, ttlSeconds });
  },

  async 'messages/send'({ as, ann, bob, once }) {
    const { message } = await once('messages/send', {
      text: 'Which port?',
      to: ['bob'],
      ask: true,
    });
    await bob('inbox/take', { kinds: 'message.*' });
    await bob('messages/send', { text: 'The usual\none 🔌', replyTo: message.id });
    await ann('messages/send', { text: 'Mind the cache', ticket: 'gh-2' });
    await as('cy')('messages/send', { text: 'Still open?', to: ['bob@laptop'], ask: true });
  },
};

/** Time stands still from here on, so this is in the log and in no checkpoint. */
async function tail({ as, ann }) {
  await as('cy', 'blog')('tickets/create', { title: 'Only in the tail' });
  await ann('claims/acquire', { paths: ['tail'], ttlSeconds });
  const fact = { entity: 'money', attribute: 'lines', value: 40 };
  await ann('graphs/write', { graph: 'modules', assert: [fact] });
  const built = { kind: 'app.built', summary: 'Built', to: ['bob@laptop'], data: { ok: true } };
  await ann('events/append', { events: [built] });
}

/** Returns the tokens' `secrets`, and the `receipts`: the calls that a repeat must answer alike. */
export async function tell({ call, advance, operations, secrets = {} }) {
  const receipts = [];
  const as =
    (agent, project = 'shop') =>
    (name, input = {}) =>
      call(name, { project, ...(agent && { agent }), ...input });
  const once = async (name, fields) => {
    const input = { project: 'shop', agent: 'ann', requestId: `r${receipts.length}`, ...fields };
    const answer = await call(name, input);
    receipts.push({ name, input, answer });
    return answer;
  };
  const cast = { as, ann: as('ann'), bob: as('bob@laptop'), once, advance, secrets };
  for (const chapter of Object.values(RELEASED)) await chapter(cast);
  for (const [need, chapter] of Object.entries(LATER))
    if (operations.has(need)) await chapter(cast);
  await advance(2_000);
  await tail(cast);
  return { receipts, secrets };
}

/** These are kept in memory, or but for the queue are worked out from the lists. */
const NOT_STORED = ['signals/list', 'blackboard/get'];

/** What to ask for where a read requires it. A read that requires something else fails. */
const SUBJECTS = {
  'inbox/list': [{ for: 'ann' }, { for: 'bob@laptop' }, { for: 'bob@desk' }],
  'entities/list': [{ graph: 'root' }, { graph: 'modules' }],
  'graph-events/list': [{ graph: 'modules' }],
  'graph-consumers/list': [{ graph: 'modules' }],
};

/** The answer of every read among the operations, under the words that ask for it. */
export async function readAll(call, operations) {
  const answers = {};
  for (const name of operations.keys()) {
    if (!/\/(list|get)$/.test(name) || NOT_STORED.includes(name)) continue;
    for (const input of SUBJECTS[name] ?? [{}, { project: 'blog' }, { project: 'gone' }]) {
      const answer = await call(name, { project: 'shop', limit: 10_000, ...input });
      // It is the head of the log, which `events/list` shows too.
      if (name === 'inbox/list') delete answer.cursor;
      answers[`${name} ${JSON.stringify(input)}`] = answer;
    }
  }
  const { waiting } = (await call('blackboard/get', { project: 'shop' })).blackboard;
  return { ...answers, queue: { waiting } };
}
