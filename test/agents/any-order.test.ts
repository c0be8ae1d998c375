// Two agents do random things to a real repository. Each edit adds a line that no other has, so the
// test can tell for itself where a change is, without the hook's word.
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/runtime/random.js';
import { sharedServer } from '../support/server.js';
import { repository, sh } from './hooks.js';
import { read } from './workplace.js';

const server = sharedServer();
const FIRST_SEED = Number(process.env.SEED ?? 1);
const SEEDS = process.env.SEED ? 1 : process.env.SOAK ? 100 : 2;
const STEPS = process.env.SOAK ? 60 : 25;
const FILES = ['lib/a.ts', 'lib/b.ts', 'new.ts', 'lib/new.ts'];

const GIT = [
  'git stash -u',
  'git stash',
  'git stash pop || git reset --merge',
  'git reset --hard',
  'git restore FILE',
  'git clean -fd',
  'git add FILE && git commit -m Work FILE',
  'git add -A && git commit -m Work',
  'git rebase --autostash main || git rebase --abort',
];

test.each(Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index))(
  'no change is unclaimed or vanishes unreported, and no name changes hands: seed %i',
  async (seed) => {
    const random = seededRandom(`${seed}`);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const { main, ann, bob, board, session, claims } = repository(server);
    const agents = [];
    for (const cwd of [ann, seed % 2 ? ann : bob]) {
      const agent = { ...session(cwd), cwd, isLive: true };
      agents.push({ ...agent, name: await agent.start() });
    }
    const story = [];
    /** What lies uncommitted in its author's worktree. */
    let changes = [];

    async function edit(agent, file, line) {
      const add = () => appendFileSync(join(agent.cwd, file), `${line}\n`);
      const said = await (random() < 0.5
        ? agent.tool('Edit', { file_path: file }, add)
        : agent.tool('Bash', { command: `./generate ${line}` }, add));
      if (!/held by/.test(said)) changes.push({ agent, file, line });
    }

    async function endOrResume(agent) {
      agent.isLive = !agent.isLive;
      if (agent.isLive) expect(await agent.start()).toBe(agent.name);
      else if (random() < 0.5) agent.crash();
      else await agent.hook('SessionEnd');
      // From here on its files may become another's.
      if (!agent.isLive) changes = changes.filter((change) => change.agent !== agent);
    }

    for (let step = 0; step < STEPS; step++) {
      const [agent, file, dice] = [pick(agents), pick(FILES), random()];
      const line = pick(GIT).replaceAll('FILE', file);
      const { cursor } = await board.call('inbox/list', { for: 'nobody' });
      const tell = (what) => story.push(`${agent.name}: ${what}`);
      let said = '';
      if (!agent.isLive || dice < 0.08) await endOrResume(agent, tell('ends or resumes'));
      else if (dice < 0.45) await edit(agent, file, `line-${step}`, tell(`edits ${file}`));
      else if (dice < 0.52) await agent.hook('Stop', {}, tell('stops') && {});
      else if (dice < 0.56) sh(main, `echo ${step} > other.ts; git add .; git commit -qm Main`);
      else {
        const how = pick(['shell', 'script']);
        said = await agent[how](line);
        tell(`${how} ${line} => ${said}`);
      }

      const held = await claims();
      const holderOf = (name) => held.find(({ files }) => files.includes(name))?.agent;
      const isIn = (cwd, change) =>
        existsSync(join(cwd, change.file)) &&
        read(join(cwd, change.file)).includes(`${change.line}\n`);
      const committed = sh(ann, 'git log -p --branches -U0 --format=') + '\n';
      changes = changes.filter(({ line }) => !committed.includes(`+${line}\n`));
      const why = story.join('\n');

      for (const change of changes.filter((each) => !isIn(each.agent.cwd, each))) {
        if (change.agent === agent) continue;
        const { events } = await board.call('events/list', {
          after: cursor,
          kinds: 'message.sent',
        });
        const texts = events
          .filter(({ to }) => to.includes(change.agent.name))
          .map((it) => it.data.text);
        expect(texts.join(), why).toContain(change.file);
        expect(said, why).toMatch(/^boardcast: another agent's uncommitted work vanished/m);
      }
      changes = changes.filter((each) => isIn(each.agent.cwd, each));
      for (const change of changes) expect(holderOf(change.file), why).toBe(change.agent.name);

      // Whatever it came by, such as a stash or a resumption, once its agent's turn is over.
      if (
        story.at(-1)?.endsWith('stops') &&
        agents.every(({ isLive }) => isLive) &&
        seed % 2 === 0
      ) {
        const dirty = sh(agent.cwd, 'git status -s -uall').match(/\S+$/gm) ?? [];
        expect(
          dirty.filter((name) => !holderOf(name)),
          why,
        ).toEqual([]);
      }
    }
  },
);
