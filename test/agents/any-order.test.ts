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
const SEEDS = process.env.SEED ? 1 : process.env.SOAK ? 100 : 1;
const STEPS = process.env.SOAK ? 60 : 20;
const FILES = ['lib/a.ts', 'lib/b.ts', 'new.ts', 'lib/new.ts'];

const HARMFUL = ['git stash -u', 'git stash', 'git reset --hard', 'git restore .; git clean -fd'];
const GIT = [
  ...HARMFUL,
  ...HARMFUL,
  'git stash pop || git reset --merge',
  'git stash pop || git reset --merge',
  'git restore FILE',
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
    let losses = 0;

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

    /** Returns what the agent was told, if git ran. */
    async function act(agent, step) {
      // With nothing uncommitted, git has nothing to harm.
      const [file, dice] = [pick(FILES), changes.length < 2 ? 0.3 : random()];
      const [how, line] = [pick(['shell', 'script', 'script']), pick(GIT).replaceAll('FILE', file)];
      const tell = (what) => story.push(`${agent.name} ${what}`);
      if (!agent.isLive || dice < 0.08) {
        tell(agent.isLive ? 'ends' : 'resumes');
        await endOrResume(agent);
      } else if (dice < 0.35) {
        tell(`edits ${file}`);
        await edit(agent, file, `line-${step}`);
      } else if (dice < 0.43) {
        tell('stops');
        await agent.hook('Stop');
      } else if (dice < 0.48) {
        tell('waits while main moves');
        sh(main, `echo ${step} > other.ts; git add .; git commit -qm Main`);
      } else {
        tell(`${how}: ${line}`);
        return agent[how](line);
      }
    }

    const isThere = ({ agent, file, line }) =>
      existsSync(join(agent.cwd, file)) && read(join(agent.cwd, file)).includes(`${line}\n`);

    for (let step = 0; step < STEPS; step++) {
      const agent = pick(agents);
      const { cursor } = await board.call('inbox/list', { for: 'nobody' });
      const said = await act(agent, step);
      const why = `${story.join('\n')}\n${said}\n`;
      const held = await claims();
      const holderOf = (name) => held.find(({ files }) => files.includes(name))?.agent;
      if (said !== undefined) {
        const committed = `${sh(ann, 'git log -p --branches -U0 --format=')}\n`;
        changes = changes.filter(({ line }) => !committed.includes(`+${line}\n`));
      }

      for (const change of changes.filter((each) => !isThere(each) && each.agent !== agent)) {
        const { events } = await board.call('events/list', {
          after: cursor,
          kinds: 'message.sent',
        });
        losses += 1;
        const toOwner = events.filter(({ to }) => to.includes(change.agent.name));
        expect(toOwner.map(({ data }) => data.text).join(), why).toContain(change.file);
        expect(said, why).toContain("another agent's uncommitted work vanished");
      }
      changes = changes.filter(isThere);
      for (const change of changes) expect(holderOf(change.file), why).toBe(change.agent.name);

      // Also what came back from a stash, was left at an exit, or was another's when it was written.
      if (/ (script|stops|resumes)/.test(story.at(-1)) && agents.every(({ isLive }) => isLive)) {
        const dirty = sh(agent.cwd, 'git status -s -uall').match(/\S+$/gm) ?? [];
        expect(
          dirty.filter((name) => !holderOf(name)),
          why,
        ).toEqual([]);
      }
    }
    // The usual seeds must put the reports to the test. Only a shared checkout can.
    if (SEEDS === 2 && seed % 2) expect(losses).toBeGreaterThan(0);
  },
);
