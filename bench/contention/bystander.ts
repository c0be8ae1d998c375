// A thread that claims in a project of its own. On the case's thread it would wait for the case.
import { parentPort, workerData } from 'node:worker_threads';
import { BoardcastClient } from '../../src/client/index.js';

const EVERY_MS = 10;
const WARM_UP_CALLS = 20;

const url = workerData as string;
const live = new BoardcastClient({ url, project: 'bystander', agent: 'bystander' }).connect();
let round = 0;

async function claimMs(): Promise<number> {
  const startMs = performance.now();
  try {
    const { claim } = await live.call('claims/acquire', { locks: [`lock-${++round}`] });
    const answeredMs = performance.now();
    await live.call('claims/release', { claim: claim.id });
    return answeredMs - startMs;
  } catch {
    return Infinity;
  }
}

const atRestMs: number[] = [];
for (let call = 0; call < WARM_UP_CALLS; call++) atRestMs.push(await claimMs());

// On a timer, and not one after the other, or a long stall would count as one slow call.
const claims: Promise<number>[] = [];
const timer = setInterval(() => claims.push(claimMs()), EVERY_MS);
parentPort?.postMessage(atRestMs.slice(WARM_UP_CALLS / 2));
parentPort?.once('message', () => {
  clearInterval(timer);
  void Promise.all(claims).then((latenciesMs) => parentPort?.postMessage(latenciesMs));
});
