import { Cluster } from './cluster.js';
import { Follower } from './follower.js';
import { World } from './world.js';

const STEPS = 60;
const AGENTS = ['a', 'b@one', 'b@two'];
const PATHS = ['src', 'src/a.ts', 'docs/*.md', 'lib/**'];

const FOLLOWS = [
  { follow: 'blackboard', frames: 'patch,signals' },
  { follow: 'blackboard', frames: 'patch,signals' },
  { follow: 'blackboard', frames: 'snapshot,signals' },
  { follow: 'events', after: 0 },
  { follow: 'events', after: 0 },
  { follow: 'events', after: 0, kinds: 'claim.*,app.odd' },
  { follow: 'tickets' },
  { follow: 'tickets' },
];

function randomCall({ pick, below }, step, tickets) {
  const ticket = pick(tickets) ?? 'none';
  const events = Array.from({ length: 1 + below(4) }, (_, at) => ({
    kind: at % 2 ? 'app.odd' : 'app.even',
    summary: `step ${step}`,
  }));
  return pick([
    [
      'peers/announce',
      { intent: `step ${step}`, name: pick(['x', undefined]), paths: [pick(PATHS)] },
    ],
    ['peers/announce', { intent: 'the same', name: 'x' }],
    ['peers/detach', {}],
    [
      'claims/acquire',
      { paths: [pick(PATHS)], ttlSeconds: pick([0.2, 600]), waitSeconds: pick([0, 0.3]) },
    ],
    ['claims/release', {}],
    ['reviews/request', { subject: `step ${step}` }],
    ['events/append', { events }],
    ['events/append', { events }],
    ['tickets/create', { title: `step ${step}`, paths: [pick(PATHS)] }],
    ['tickets/create', { title: `step ${step}` }],
    ['tickets/update', { ticket, progress: step, status: pick(['done', undefined]), force: true }],
    ['tickets/take', { ttlSeconds: 0.3 }],
    ['tickets/remove', { ticket }],
  ]);
}

/** Random writes, crashes, stalls and reconnects, and then calm. Returns what the checkers need. */
async function tell(world, cluster) {
  await cluster.start();
  const { dispatcher } = cluster.gateway;
  const followers = FOLLOWS.map((parameters) => new Follower(world, cluster, parameters));
  const [acknowledged, tickets] = [[], []];
  const pending: Promise<unknown>[] = [];
  let trouble;

  const write = async (step) => {
    const [name, fields] = randomCall(world, step, tickets);
    const input = { agent: world.pick(AGENTS), requestId: `step ${step}`, ...fields };
    for (;;) {
      try {
        const answer = await dispatcher.call(name, input);
        if (name === 'tickets/create') tickets.push(answer.ticket.id);
        return acknowledged.push({ name, input, answer });
      } catch (error) {
        if (error.code !== 'unavailable') return undefined;
        await world.sleep(50);
      }
    }
  };
  const fillDisk = async () => {
    cluster.disk.isFull = true;
    await world.sleep(world.below(100));
    cluster.disk.isFull = false;
  };

  for (let step = 0; step < STEPS; step++) {
    pending.push(write(step));
    const follower = world.pick(followers);
    const act = world.pick(['connect', 'connect', 'connect', 'drop', 'stall', 'resume']);
    pending.push(follower[act]());
    if (!trouble && world.chance(0.04)) {
      const victim = world.pick(['board', 'journal', 'monitor', 'builder', 'disk']);
      trouble = (victim === 'disk' ? fillDisk() : cluster.crash(victim)).then(
        () => (trouble = undefined),
      );
    }
    // Now and then the story pauses for long enough that a checkpoint is taken.
    await world.sleep(world.chance(0.02) ? 2_000 : world.below(12));
  }
  await Promise.all(pending);
  await trouble;
  for (const follower of followers) follower.resume();
  await world.sleep(1_000);
  await Promise.all(followers.map((follower) => follower.connect()));
  await world.sleep(4_000);

  return {
    followers: followers.map(({ parameters, sessions }) => ({ parameters, sessions })),
    acknowledged,
    crashes: cluster.crashes,
    signals: cluster.signals,
    events: Array.from(
      cluster.store.events({ project: 'default', log: 'root' }, 0),
      ({ value }) => value,
    ),
    board: await dispatcher.call('blackboard/get', {}),
    claims: (await dispatcher.call('claims/list', {})).claims,
    tickets: (await dispatcher.call('tickets/list', {})).tickets,
  };
}

export function simulate(seed, tamper) {
  const world = new World(seed);
  return world.play(tell(world, new Cluster(world, tamper)), 45_000);
}
