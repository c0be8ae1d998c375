// A user's program. `.ci/check-package` compiles and runs it against an installed copy.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { startServer } from 'boardcast';
import { type Actor, type ActorContext, call, defineActor, startActors } from 'boardcast/actors';
import { BoardcastClient, type Claim } from 'boardcast/client';
import { startActor } from 'boardcast/testing';

const BIN = 'node_modules/.bin/boardcast';

const journal = await startActor('journal', { thread: true });
const { ticket } = await journal.call('tickets/create', { agent: 'a', title: 'Try it' });
assert.equal(ticket.status, 'todo');
await journal.stop();

const server = await startServer({ port: 0 });
const env = { ...process.env, BOARDCAST_URL: server.url, BOARDCAST_AGENT: 'b' };
const run = (...words: string[]) => promisify(execFile)(BIN, words, { env });
const client = new BoardcastClient({ url: server.url, agent: 'a' });
const claim: Claim = (await client.call('claims/acquire', { paths: ['src'] })).claim;
// @ts-expect-error The input is typed, so a misspelt field doesn't compile.
await assert.rejects(client.call('claims/acquire', { pathz: ['src'] }), { code: 'invalid' });

const live = client.connect();
const held = await new Promise<Claim[]>((resolve) => {
  live.followBlackboard({ onChange: ({ claims }) => resolve(claims) });
});
assert.deepEqual(held, [claim]);
live.close();

const page = await (await fetch(server.url)).text();
const files = Array.from(page.matchAll(/(?:src|href)="([^"]+)"/g), ([, file]) => file);
assert.ok(files.length >= 2);
for (const file of files) assert.equal((await fetch(new URL(file, server.url))).status, 200, file);

assert.match((await run('status')).stdout, new RegExp(claim.id));
await run('backup', 'board.jsonl.gz');
await run('verify', 'board.jsonl.gz');

const bridge = spawn(BIN, ['mcp', '--no-start'], { env, stdio: ['pipe', 'pipe', 'inherit'] });
const replies = createInterface(bridge.stdout);
const ask = async (id: number, method: string, params: object): Promise<string> => {
  bridge.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
  return (await once(replies, 'line'))[0];
};
const clientInfo = { name: 'user', version: '1' };
await ask(1, 'initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
const refused = await ask(2, 'tools/call', {
  name: 'claims_acquire',
  arguments: { paths: ['src'] },
});
assert.match(refused, /claim_conflict/);
bridge.stdin.end();
await once(bridge, 'exit');

await server.close();

const ADDER = defineActor('adder', { add: call<(left: number, right: number) => number>() });
class Adder implements Actor<typeof ADDER> {
  add(left: number, right: number): number {
    return left + right;
  }
}
const system = await startActors([{ actor: ADDER, create: () => new Adder() }]);
const sum: number = await system.ref(ADDER).add(1, 2);
assert.equal(sum, 3);
// @ts-expect-error Only what is declared can be called.
assert.equal(system.ref(ADDER).subtract, undefined);
// @ts-expect-error An actor must have all that it declares.
await assert.rejects(startActors([{ actor: ADDER, create: () => ({}) }]));
// @ts-expect-error No message can hold a function.
call<(done: () => void) => void>();
const needy = ({ data }: ActorContext<{ port: number }>) => ({ add: () => data.port });
// @ts-expect-error The data that a child asks for must be given.
await (await startActors([{ actor: ADDER, create: needy }])).stop();
await system.stop();
console.log('The installed package works.');
