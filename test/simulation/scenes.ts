// Races that random stories meet too seldom, each staged on purpose.
import { atLimit } from '../../src/protocol/errors.js';
import { Client } from './client.js';
import { Follower } from './follower.js';
import { play } from './world.js';

/** Plays a scene for one follower. Returns what that has read since it last connected. */
function stage(parameters, scene) {
  return play((world, cluster) => playScene(world, cluster, parameters, scene));
}

async function playScene(world, cluster, parameters, scene) {
  const follower = new Follower(cluster, { project: 'default', ...parameters });
  const client = new Client(world, cluster, [follower]);

  const calm = () => world.sleep(500);
  const whileMonitorStalls = async (meanwhile) => {
    const { promise: released, resolve: release } = deferred();
    cluster.obstacles.set('monitor.sync', (pass) => released.then(pass));
    await meanwhile();
    cluster.obstacles.delete('monitor.sync');
    release();
  };
  await client.connect();
  await calm();
  const call = (name, input) => cluster.call(name, { agent: 'a', ...input });
  await scene({ world, cluster, client, call, calm, whileMonitorStalls });
  await calm();
  return follower.sessions.at(-1).messages;
}

function deferred() {
  let resolve;
  return { promise: new Promise((done) => (resolve = done)), resolve };
}

/** A ticket is made under one watch, removed under none, and its making arrives under the next. */
export function ticketRemovedBetweenWatches() {
  return stage({ follow: 'tickets' }, ({ client, call, calm, whileMonitorStalls }) =>
    whileMonitorStalls(async () => {
      await call('tickets/create', { title: 'kept' });
      const { ticket } = await call('tickets/create', { title: 'removed' });
      client.drop();
      await calm();
      await call('tickets/remove', { ticket: ticket.id });
      await client.connect();
      await calm();
    }),
  );
}

/** More arrives at once than the feed's tail holds, and the first read of the rest is refused. */
export async function tailOverflowsAtFullMailbox(count) {
  let refusals = 0;
  const events = [{ kind: 'app.long', data: { text: 'x'.repeat(4_000) } }];
  const messages = await stage(
    { follow: 'events' },
    async ({ cluster, call, calm, whileMonitorStalls }) => {
      cluster.obstacles.set('journal.readEvents', (pass) => {
        if (refusals > 0) return pass();
        refusals += 1;
        throw atLimit('unanswered calls to the journal', 1);
      });
      await whileMonitorStalls(async () => {
        for (let sent = 0; sent < count; sent++) await call('events/append', { events });
      });
      await calm();
    },
  );
  return { messages, refusals };
}

/** The monitor holds an answered write back, and refuses the read's barrier. Returns the outcome. */
export async function readAtRefusedBarrier() {
  let outcome;
  await stage({ follow: 'blackboard' }, ({ cluster, call, whileMonitorStalls }) =>
    whileMonitorStalls(async () => {
      await call('peers/announce', { intent: 'answered' });
      cluster.obstacles.set('monitor.sync', (_pass, projects) => {
        if (projects.length > 0) throw atLimit('unanswered calls to the monitor', 1);
      });
      outcome = await cluster.call('blackboard/get', {}).catch((refusal) => refusal);
    }),
  );
  return outcome;
}

/** The monitor dies before a new blackboard has heard from it, and then the board does. */
export function deathsAsBlackboardOpens() {
  return stage({ follow: 'blackboard' }, async (scene) => {
    const { world, cluster, client, calm, whileMonitorStalls } = scene;
    client.drop();
    await calm();
    await whileMonitorStalls(async () => {
      await client.connect();
      await calm();
      await Promise.all([
        cluster.crash('monitor'),
        world.sleep(25).then(() => cluster.crash('board')),
      ]);
    });
  });
}
