// A long backlog, worked by the real commands. TICKETS and SEED choose another.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { familyOf, wordsOf } from '../../src/hook/processes.js';
import { seededRandom } from '../../src/runtime/random.js';
import { write } from '../agents/workplace.js';
import { linesOf } from '../land/shop.js';
import { newUser } from './user.js';

const [TICKETS, SEED, AGENTS] = [Number(process.env.TICKETS ?? 200), process.env.SEED ?? 'crew', 8];
const LONG = { timeout: 20 * 60_000 };

/** Each ticket depends on up to two of the thirty before it. Gives the longest chain too. */
function backlog(random) {
  const depths = [];
  const tickets = Array.from({ length: TICKETS }, (_, index) => {
    const earlier = Array.from({ length: Math.floor(random() * 3) }, () =>
      Math.floor(index - 1 - random() * 30),
    ).filter((other) => other >= 0);
    depths.push(1 + Math.max(0, ...earlier.map((other) => depths[other])));
    const [key, dependsOn] = [`T${index}`, earlier.map((other) => `T${other}`)];
    return {
      key,
      title: key,
      body: `Needs ${dependsOn.join(' ')}`,
      dependsOn,
      paths: [`work/${key}`],
    };
  });
  return { tickets, longest: Math.max(...depths) };
}

/** It notes each line that it has written, and each dependency that it lacks. */
const agent = (seconds, more = '') => `T=$BOARDCAST_TICKET; mkdir -p work
for needed in $(sed -n 's/^Needs //p'); do [ -e work/$needed ] || echo $T $needed >>~/lacking; done
echo "$T $$" >>work/$T; echo "$T $$" >>~/written
sleep ${seconds}
${more}`;

/** One ticket in ten edits a file that others do, and one in twenty is red at first. */
const TROUBLE = `case $T in
  *7) git add -A; git commit -qnm $T; git merge -q --no-edit main
      touch shared; { grep -v '^[<=>]' shared; echo $T; } | sort -u >~/$T; cp ~/$T shared;;
  *[02468]3) if mkdir ~/$T; then touch bad-$T; else rm -f bad-$T; fi;;
esac; true`;

async function run({ agentSeconds, checkSeconds, trouble, meddle }) {
  const random = seededRandom(SEED);
  const { tickets, longest } = backlog(random);
  const check = `sleep ${checkSeconds}; ! ls bad-* 2>/dev/null && git rev-parse HEAD >>~/passed`;
  const user = await newUser(JSON.stringify(tickets), ['--check', check]);
  const { home, root, git } = user;
  write(join(home, 'agent'), agent(agentSeconds, trouble));
  await user.save(root);
  const first = await git(root, 'rev-parse', 'main');
  const processes = () => familyOf([], `HOME=${home}\0`);
  const start = () =>
    user.crew(`--agents ${AGENTS} --attempts 30 --command`.split(' ').concat('sh ~/agent'));

  const startMs = performance.now();
  const { code, stdout, stderr } = await (meddle?.({ start, processes, random }) ?? start().ended);
  const seconds = (performance.now() - startMs) / 1_000;
  expect(code, stdout.slice(-3_000) + stderr).toBe(0);

  const landed = await git(root, 'grep', '-h', '', 'main', '--', 'work');
  expect(landed.split('\n')).toEqual(expect.arrayContaining(linesOf(join(home, 'written'))));
  expect((await git(root, 'ls-tree', 'main:work')).split('\n')).toHaveLength(TICKETS);
  expect(linesOf(join(home, 'lacking'))).toEqual([]);
  const tips = (await git(root, 'log', '--walk-reflogs', '--format=%H', 'main')).split('\n');
  const passed = linesOf(join(home, 'passed'));
  expect(tips.slice(0, tips.indexOf(first)).filter((tip) => !passed.includes(tip))).toEqual([]);
  expect(await git(root, 'branch', '--list', 'crew/*')).toBe('');
  expect((await user.board.call('claims/list', {})).claims).toEqual([]);
  await user.run('stop');
  await expect.poll(() => processes().map(wordsOf)).toEqual([]);

  const [path, share] = [longest * agentSeconds, (TICKETS * agentSeconds) / AGENTS];
  console.log(
    `${TICKETS} tickets in ${seconds.toFixed(0)} s: ${(seconds / Math.max(path, share)).toFixed(2)}x the longer of the critical path (${path} s) and each agent's share (${share} s)`,
  );
  return { ...user, tickets };
}

describe.runIf(process.env.SOAK && existsSync('/proc'))('a long backlog', () => {
  test('lands whole through kills of the agents, the crew and the server', LONG, async () => {
    const kills = { agent: 0, crew: 0, server: 0 };
    async function meddle({ start, processes, random }) {
      const kill = (word) => {
        const found = processes().filter((pid) => wordsOf(pid).some((it) => word.test(it)));
        const pid = found[Math.floor(random() * found.length)];
        try {
          return Number(pid !== undefined && process.kill(pid, 'SIGKILL'));
        } catch {
          return 0;
        }
      };
      let crew = start();
      for (let turn = 1; ; turn += 1) {
        const ended = await Promise.race([crew.ended, sleep(500 + random() * 2_000)]);
        if (ended) return ended;
        if (turn % 12 === 6) kills.server += kill(/^serve$/);
        else if (turn % 12 > 0) kills.agent += kill(/^\/.*\/agent$/);
        else {
          kills.crew += Number(crew.child.kill('SIGKILL'));
          await crew.ended;
          crew = start();
        }
      }
    }
    const { git, root, tickets } = await run({
      agentSeconds: 1,
      checkSeconds: 0.2,
      trouble: TROUBLE,
      meddle,
    });
    console.log('Killed:', kills);
    expect(Math.min(...Object.values(kills))).toBeGreaterThan(0);
    expect((await git(root, 'show', 'main:shared')).split('\n').sort()).toEqual(
      tickets.flatMap(({ key }) => (key.endsWith('7') ? key : [])).sort(),
    );
  });

  test('keeps pace with agents of 10 s and a check of 1 s', LONG, async () => {
    await run({ agentSeconds: 10, checkSeconds: 1 });
  });
});
