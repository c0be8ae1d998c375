// Real landers and a real server, killed at the steps that a seed picks. SEED=N replays one.

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { worktreeAt } from '../../src/git/worktree.js';
import { storesFileOf } from '../../src/hook/stores.js';
import { seededRandom } from '../../src/runtime/random.js';
import { vacantUrl, write } from '../agents/workplace.js';
import { launch, serveProcess } from '../faults/process.js';
import { upTo } from '../support/calls.js';
import { linesOf, sh, shop } from './shop.js';

const { SOAK, SEED } = process.env;
const SEEDS = SEED ? [Number(SEED)] : upTo(SOAK ? 45 : 1);

const MOVES = { checkout: 'merge --quiet', bare: 'update-ref -m', push: 'push --quiet' };
const STEPS = [
  'merge-tree',
  'commit-tree',
  'worktree add',
  'clean -ff',
  'rev-parse HEAD',
  'update-ref refs',
  'update-ref -d',
];

/** Stands in for git. The first call that matches a trap kills before or after it runs. */
const gitWithTraps = (home, git) => `#!/bin/sh
spring() {
  for trap in ${home}/traps/*.$1; do
    [ -e "$trap" ] && read -r whom step <"$trap" || continue
    case "$words" in *"$step"*) rm "$trap" || continue
      echo "$whom $1 $step" >>${home}/sprung
      [ $whom = lander ] && kill -9 $(cat ${home}/lander-$LANDER) || kill -9 $(cat ${home}/server)
      return;;
    esac
  done 2>/dev/null
}
words=$*; spring before; ${git} "$@"; code=$?; spring after; exit $code
`;

test.each(SEEDS)(
  'main, the commits and the board agree after kills (seed %i)',
  { timeout: 120_000 },
  async (seed) => {
    const random = seededRandom(String(seed));
    const pick = (items) => items[Math.floor(random() * items.length)];
    const mode = Object.keys(MOVES)[seed % 3];
    const url = await vacantUrl();
    const { home, main, project, board, person, during } = shop({ url }, { push: mode === 'push' });
    const trunk = mode === 'push' ? join(home, 'origin') : main;
    const first = person.sh('git rev-parse HEAD');

    let [isOver, starting] = [false, Promise.resolve()];
    const keepServer = async () => {
      const server = await serveProcess(join(home, 'store'), {}, '--port', new URL(url).port);
      write(join(home, 'server'), String(server.child.pid));
      void server.ended.then(() => isOver || (starting = keepServer()));
    };
    await keepServer();
    // Or a lander that starts while the server is down would start one of its own.
    write(storesFileOf(worktreeAt(main)), JSON.stringify({ [new URL(url).port]: null }));
    const call = (name, input) => board.call(name, input, { retries: 20 });

    const kinds = [
      'good',
      'good',
      'bad',
      'clash',
      'clash',
      ...upTo(SOAK ? 4 : 1).map(() => pick(['good', 'bad', 'clash'])),
    ];
    const changes = [];
    for (const [at, kind] of kinds
      .map((it) => [random(), it])
      .sort(([left], [right]) => left - right)
      .map(([, it]) => it)
      .entries()) {
      const [agent, file] = [`a${at}`, kind === 'clash' ? 'a.txt' : `${kind}${at}`];
      const commit = person.commit(`git checkout -qb ${agent} main; echo ${at} >${file}`);
      const { ticket } = await call('tickets/create', { agent, title: kind, status: 'doing' });
      await call('landings/request', { agent, ticket: ticket.id, branch: agent, commit });
      changes.push({ kind, commit, ticket: ticket.id });
    }
    person.sh(`git checkout -q ${mode === 'bare' ? '--detach' : ''} main; echo mine >notes`);
    if (mode === 'push') {
      sh(home, 'git clone -q --bare main origin; git -C origin config core.logAllRefUpdates true');
      person.sh('git remote add origin ../origin');
    }

    // The check flakes, or somebody commits on main while it runs. Neither happens to a commit twice.
    // A person's git is not killed with the check, which would leave main locked.
    const [git, apart] = [sh(home, 'command -v git'), `perl -e 'setpgrp; %ENV = (); exec @ARGV'`];
    const byHand = `cd ${trunk}; old=$(git rev-parse main); new=$(git commit-tree -p $old -m Hand $old^{tree})
    echo $new >>${home}/byHand; ${apart} ${git} update-ref refs/heads/main $new $old`;
    during(`head=$(git log -1 --format=%H); run=$(wc -l <${home}/runs)
    [ $run -ne ${pick(upTo(4))} ] || (${byHand})
    [ $run -ne ${pick(upTo(4))} ] || [ $head = $(git -C ${trunk} rev-parse main) ] || exit 1
    ls bad* >/dev/null 2>&1 || echo $head >>${home}/passed`);
    const traps = [
      ['lander', MOVES[mode]],
      ['server', pick([MOVES[mode], ...STEPS])],
      ...upTo(SOAK ? 4 : 1).map(() => [pick(['lander', 'lander', 'server']), pick(STEPS)]),
    ];
    for (const [at, [whom, step]] of traps.entries()) {
      const when = at === 0 && seed % 2 ? 'after' : pick(['before', 'after']);
      write(join(home, `traps/${at}.${when}`), `${whom} ${step}\n`);
    }
    write(join(home, 'bin/git'), gitWithTraps(home, git), 0o755);

    const identity = ['AUTHOR', 'COMMITTER'].flatMap((who) => [
      [`GIT_${who}_NAME`, 'Test'],
      [`GIT_${who}_EMAIL`, 'test@example.com'],
    ]);
    const env = {
      ...Object.fromEntries(identity),
      PATH: `${home}/bin:${process.env.PATH}`,
      HOME: home,
      BOARDCAST_URL: url,
      BOARDCAST_PROJECT: project,
    };
    const landers = new Map();
    const keepLander = (LANDER) => {
      const lander = launch(['land', '--serve'], { ...env, LANDER }, main);
      write(join(home, `lander-${LANDER}`), String(lander.child.pid));
      landers.set(LANDER, lander);
      void lander.ended.then(() => isOver || keepLander(LANDER));
    };
    for (const name of ['1', '2']) keepLander(name);
    const landings = async (open) => (await call('landings/list', { open })).landings;
    try {
      await expect.poll(() => landings(true), { timeout: 100_000, interval: 100 }).toEqual([]);
      sh(home, 'rm -f traps/*');
      const [ended, { tickets }, { events }] = await Promise.all([
        landings(),
        call('tickets/list', {}),
        call('events/list', { kinds: 'landing.landed' }),
      ]);

      const allowed = [first, ...linesOf(join(home, 'passed')), ...linesOf(join(home, 'byHand'))];
      expect(allowed).toEqual(
        expect.arrayContaining(sh(trunk, 'git log -g --format=%H main').split('\n')),
      );
      const history = sh(trunk, 'git log --format="%H %P" main')
        .split('\n')
        .map((it) => it.split(' '));
      for (const [at, { kind, commit }] of changes.entries()) {
        const isOnMain = history.some(([each]) => each === commit);
        if (kind !== 'clash') expect(isOnMain).toBe(kind === 'good');
        expect(ended[at].state).toBe(isOnMain ? 'landed' : 'returned');
        expect(tickets[at].status).toBe(isOnMain ? 'done' : 'doing');
        expect(events.filter(({ data }) => data.commit === commit)).toHaveLength(Number(isOnMain));
        expect(history.filter(([, , merged]) => merged === commit).length).toBeLessThan(2);
        expect(person.sh(`git rev-parse a${at}`)).toBe(commit);
      }
      expect(
        tickets.filter(({ title, status }) => title === 'clash' && status === 'done'),
      ).toHaveLength(1);
      const moves = sh(trunk, 'git log -g --format=%H main').split('\n');
      expect(history.map(([commit]) => commit)).toEqual(expect.arrayContaining(moves));
      expect(person.sh('git status --short')).toBe('?? notes');
      expect(linesOf(join(home, 'sprung')).join()).toMatch(MOVES[mode]);
    } finally {
      isOver = true;
      await starting;
      for (const { child } of landers.values()) child.kill();
      await Promise.all([...landers.values()].map(({ ended }) => ended));
    }
  },
);
