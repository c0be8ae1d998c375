import { Client } from './client.js';
import { SETTINGS } from './cluster.js';
import { Follower } from './follower.js';
import { play } from './world.js';

const STEPS = 60;
const AGENTS = ['a', 'b@one', 'b@two'];
const PATHS = ['src', 'src/a.ts', 'docs/*.md', 'lib/**'];
const PROJECTS = ['busy', 'quiet', 'unfollowed'];
const VICTIMS = ['board', 'journal', 'monitor', 'builder', 'gateway', 'disk'];
const ACTS = ['connect', 'connect', 'connect', 'connect', 'drop', 'unsubscribe', 'stall', 'resume'];

const PATCHES = { follow: 'blackboard', frames: 'patch,signals' };
const SNAPSHOTS = { follow: 'blackboard', frames: 'snapshot,signals' };
const FEED = { follow: 'events', after: 0 };
const SOME_EVENTS = { ...FEED, kinds: 'claim.*,app.odd' };
const TICKETS = { follow: 'tickets' };
const of = (project, ...follows) => follows.map((follow) => ({ ...follow, project }));

/** What each socket follows. */
const SOCKETS = [
  ...of('busy', PATCHES, SNAPSHOTS, FEED, TICKETS).map((follow) => [follow]),
  [...of('busy', PATCHES, FEED, TICKETS), ...of('quiet', PATCHES)],
  [...of('quiet', FEED, TICKETS), ...of('busy', SOME_EVENTS, FEED)],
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
    // Large enough that a follower of tickets who stalls falls behind.
    ['tickets/create', { title: `step ${step}`, body: 'x'.repeat(600) }],
    ['tickets/update', { ticket, progress: step, status: pick(['done', undefined]), force: true }],
    ['tickets/take', { ttlSeconds: 0.3 }],
    ['tickets/remove', { ticket }],
  ]);
}

/** Random writes, reads, crashes, stalls and reconnects, and then calm. */
class Story {
  #world;
  #cluster;
  #clients;
  #writes = [];
  #reads = [];
  #boardDeaths = [];
  #tickets = [];
  #moments = 0;
  #trouble;

  constructor(world, cluster) {
    this.#world = world;
    this.#cluster = cluster;
    this.#clients = SOCKETS.map(
      (follows) =>
        new Client(
          world,
          cluster,
          follows.map((it) => new Follower(cluster, it)),
        ),
    );
  }

  /** Returns what the checkers need. */
  async tell() {
    const world = this.#world;
    const pending = [];
    for (let step = 0; step < STEPS; step++) {
      pending.push(this.#write(step), world.pick(this.#clients)[world.pick(ACTS)]());
      const readers = world.chance(0.03) ? 4 : Number(world.chance(0.1));
      for (let reader = 0; reader < readers; reader++)
        pending.push(this.#read(world.pick(PROJECTS)));
      if (world.chance(0.04)) this.#trouble ??= this.#makeTrouble(world.pick(VICTIMS));
      // Now and then the story pauses for long enough that a checkpoint is taken, and events pruned.
      await world.sleep(world.chance(0.02) ? 2_000 : world.below(12));
    }
    await Promise.all([...pending, this.#trouble]);
    await this.#calm();
    return this.#history();
  }

  async #write(step) {
    const world = this.#world;
    const project = world.chance(0.7) ? 'busy' : world.pick(PROJECTS);
    const [name, fields] = world.chance(0.02)
      ? ['projects/remove', {}]
      : randomCall(world, step, this.#tickets);
    const input = { project, agent: world.pick(AGENTS), requestId: `step ${step}`, ...fields };
    const isReadBack = world.chance(name === 'projects/remove' ? 1 : 0.2);
    const calling = this.#call(name, input);
    // A removal has a part in the journal and one on the board, and a death may come between them.
    if (name === 'projects/remove' && world.chance(0.3)) {
      this.#trouble ??= world.sleep(world.below(8)).then(() => this.#makeTrouble('gateway'));
    }
    const call = await calling;
    this.#writes.push({ ...call, offset: this.#cluster.offsets.get(input.requestId) });
    if (name === 'tickets/create' && call.answer) this.#tickets.push(call.answer.ticket.id);
    if (isReadBack) await this.#read(project);
  }

  async #read(project) {
    this.#reads.push(await this.#call('blackboard/get', { project }));
  }

  /** Repeats the call while the server says that it can't just now. A refusal has no `answer`. */
  async #call(name, input) {
    const began = ++this.#moments;
    for (;;) {
      try {
        const answer = await this.#cluster.call(name, input);
        return { name, input, answer, began, ended: ++this.#moments };
      } catch ({ code, message }) {
        if (message.includes('changes waiting'))
          this.#cluster.reached.add('a source ran out of credit');
        if (code !== 'unavailable' && code !== 'busy')
          return { name, input, began, ended: ++this.#moments };
        await this.#world.sleep(20 + this.#world.below(60));
      }
    }
  }

  async #makeTrouble(victim) {
    const began = ++this.#moments;
    const { disk } = this.#cluster;
    if (victim === 'disk') {
      disk.isFull = true;
      await this.#world.sleep(this.#world.below(100));
      disk.isFull = false;
    } else await this.#cluster.crash(victim);
    if (victim === 'board') this.#boardDeaths.push({ began, ended: ++this.#moments });
    this.#trouble = undefined;
  }

  /** A follower may be refused, or find its place pruned, and so each gets several tries. */
  async #calm() {
    for (const client of this.#clients) client.resume();
    for (let tries = 0, sessions = -1; tries < 3 || sessions < this.#sessionCount; tries++) {
      sessions = this.#sessionCount;
      await Promise.all(this.#clients.map((client) => client.connect()));
      await this.#world.sleep(1_500);
    }
  }

  get #sessionCount() {
    return this.#clients.flatMap(({ followers }) => followers).flatMap(({ sessions }) => sessions)
      .length;
  }

  async #history() {
    const { crashes, signals, removedThrough, reached, disk } = this.#cluster;
    const projects = {};
    for (const project of PROJECTS) {
      const ask = async (name) => (await this.#call(name, { project })).answer;
      await this.#read(project);
      projects[project] = {
        events: disk.events.get(project) ?? [],
        board: this.#reads.at(-1).answer,
        claims: (await ask('claims/list')).claims,
        tickets: (await ask('tickets/list')).tickets,
      };
    }
    return {
      followers: this.#clients.flatMap(({ followers }, socket) =>
        followers.map(({ parameters, sessions }) => ({ parameters, sessions, socket })),
      ),
      writes: this.#writes,
      reads: this.#reads,
      boardDeaths: this.#boardDeaths,
      deletions: disk.deletions,
      retainMs: SETTINGS.retainMs,
      projects,
      crashes,
      signals,
      removedThrough,
      reached,
    };
  }
}

export function tellStory(seed, tamper) {
  const mailboxLimit = seed % 2 ? 3 : undefined;
  return play((world, cluster) => new Story(world, cluster).tell(), { seed, tamper, mailboxLimit });
}
