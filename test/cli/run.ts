import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { BARE_ENV } from '../support/environment.js';

const MAIN = resolve('dist/boardcast.cjs');

export interface RunOptions {
  url: string;
  project?: string;
  cwd?: string;
  input?: string | Buffer;
  env?: Record<string, string>;
}

export function startCommand(words: string[], { url, project, cwd, input, ...more }: RunOptions) {
  const env = { ...BARE_ENV, BOARDCAST_AGENT: 'ann', BOARDCAST_URL: url };
  const child = spawn(process.execPath, [MAIN, ...words], {
    cwd,
    env: { ...env, BOARDCAST_PROJECT: project, ...more.env },
  });
  onTestFinished(() => void child.kill());
  const said = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (said.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (said.stderr += text));
  child.stdin.end(input);
  const ended = once(child, 'close').then(([code]) => ({ code, ...said }));
  return { child, said, ended };
}

export const run = (words: string[], options: RunOptions) => startCommand(words, options).ended;

export const jsonLines = (text: string) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
