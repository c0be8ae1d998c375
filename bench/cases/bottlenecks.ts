// Each bottleneck is planted in or before a fresh server, and the verdict must name it.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ChildServer } from '../../src/load/child-server.js';
import type { Verdict } from '../../src/load/verdict.js';
import type { Bench } from '../bench.js';
import { type Command, type Relay, startCommand, startProxy } from '../commands.js';
import type { Figure } from '../figures.js';

interface Planted {
  what: string;
  limit: Verdict['limit'];
  flags: string;
  /** A program of Linux's that planting it takes. */
  needs?: string;
  /** Returns the URL to load, if that is not the server's. */
  before?: (server: ChildServer, bench: Bench) => Promise<string> | void;
  during?: (server: ChildServer) => Promise<void>;
  /** A profile, taken under the same load, must name it too. */
  isProfiled?: true;
}

const delayed: Relay = (send) => void setTimeout(send, 150);

const PLANTED: Planted[] = [
  { what: 'Nothing', limit: 'none', flags: '--sockets 20', isProfiled: true },
  {
    what: 'A lock that is held 50 ms',
    limit: 'lock',
    flags: '--sockets 10 --scenario lock --hold 50ms --rate 40',
    isProfiled: true,
  },
  {
    what: 'A disk whose sync takes 40 ms',
    limit: 'disk',
    flags: '--sockets 10 --scenario feed',
    needs: 'strace',
    isProfiled: true,
    before({ pid }, bench) {
      const words = `-f -qq -o /dev/null -e trace=fdatasync -e inject=fdatasync:delay_exit=40000 -p ${pid}`;
      const tracer = spawn('strace', words.split(' '), { stdio: 'ignore' });
      bench.defer(() => tracer.kill());
    },
  },
  {
    what: 'A server on one core',
    limit: 'machine',
    flags: '--sockets 1 --scenario claims --overlap 0 --hold 0 --rate 4000 --writers 200',
    needs: 'taskset',
    before: ({ pid }) => void execFileSync('taskset', ['-apc', '0', String(pid)]),
  },
  {
    what: 'A client that decodes every frame',
    limit: 'client',
    flags: '--sockets 500 --sample 500 --rate 150 --encoding json --payload 2kb --frames patch',
  },
  {
    what: 'A pause of 2 s',
    limit: 'stall',
    flags: '--sockets 20',
    isProfiled: true,
    async during({ pid }) {
      await sleep(600);
      process.kill(pid, 'SIGSTOP');
      await sleep(2_000);
      process.kill(pid, 'SIGCONT');
    },
  },
  {
    what: 'A round trip of 300 ms',
    limit: 'network',
    flags: '--sockets 20',
    before: ({ url }, bench) => startProxy(bench, url, delayed, delayed),
  },
  {
    what: "199 of 200 followers that don't read",
    limit: 'readers',
    flags: '--sockets 200 --slow 0.995 --payload 20kb --rate 50',
    isProfiled: true,
  },
  {
    what: 'Snapshots of 3,000 claims to 40 followers',
    limit: 'stream',
    flags: '--sockets 40 --sample 1 --fill claims=3000 --frames snapshot,signals --rate 20',
    isProfiled: true,
  },
];

export default async function* bottlenecks(bench: Bench): AsyncIterable<Figure> {
  for (const planted of bench.size(PLANTED, PLANTED.slice(0, 2))) {
    for (const command of planted.isProfiled ? ['load', 'profile'] : ['load']) {
      const { what, needs, limit } = planted;
      const isMissing = needs !== undefined && spawnSync(needs, ['-V']).error !== undefined;
      const verdict = isMissing ? undefined : await verdictOn(bench, planted, command);
      yield {
        what: `${what}, named by ${command}`,
        value: Number(verdict?.limit === limit),
        unit: ' of 1',
        detail: verdict?.lines[0] ?? `not run, for want of ${needs}`,
        target: { atLeast: 1 },
      };
    }
  }
}

async function verdictOn(bench: Bench, planted: Planted, command: string): Promise<Verdict> {
  const server = await bench.server();
  const url = (await planted.before?.(server, bench)) ?? server.url;
  const start = (words: string, ...more: string[]): Command<{ verdict: Verdict }> =>
    startCommand(bench, [...words.split(' '), ...more, '--url', url]);
  // Under a profile, the load goes on until that is over.
  const seconds = command === 'load' ? 2 : 30;
  const load = start(`load --duration ${seconds}s --warm-up 500ms ${planted.flags}`);
  await load.measuring;
  const judge = command === 'load' ? load : start('profile --duration 2s --out', bench.folder());
  await judge.measuring;
  await planted.during?.(server);
  const { json } = await judge.ended;
  load.interrupt();
  await load.ended;
  await server.stop();
  return json.verdict;
}
