import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { BARE_ENV } from '../support/environment.js';

export const WITH_SABOTEUR = `--require ${JSON.stringify(resolve('test/faults/saboteur.cjs'))}`;

/** Starts the command line as a process of its own. */
export function launch(words, env = {}, cwd?) {
  const child = spawn(process.execPath, [resolve('dist/boardcast.cjs'), ...words], {
    cwd,
    env: { ...BARE_ENV, ...env },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const said = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (said.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (said.stderr += text));
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, ...said }));
  return { child, said, ended };
}

export const boardcast = (...words) => launch(words).ended;

/** Resolves once the server is ready. */
export async function serveProcess(data, env = {}, ...flags) {
  const { child, said, ended } = launch(['serve', '--port', '0', '--data', data, ...flags], env);
  const url = await new Promise((ready, failed) => {
    child.stdout.on('data', () => ready(/http:[^\s,]+/.exec(said.stdout)[0]));
    void ended.then(({ stderr }) => failed(new Error(`the server did not start: ${stderr}`)));
  });
  return { url, child, said, ended, sabotage: (order) => child.stdin.write(`${order}\n`) };
}

export async function health({ url }) {
  const response = await fetch(`${url}/healthz`);
  return { status: response.status, ...(await response.json()) };
}
