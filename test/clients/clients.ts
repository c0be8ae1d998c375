// The real coding clients, from the copies that run.mjs installed, on a scripted model.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { shellWord } from '../../src/protocol/text.js';
import { write } from '../agents/workplace.js';
import { scriptedModel } from './model.js';

export const installed = (path) => join(process.env.CLIENTS_FOLDER, 'node_modules', path);
const code = (call) => ({ tool: 'exec', input: `text(await tools.${call})` });
const STREAMED = '--input-format stream-json --output-format stream-json --verbose'.split(' ');
const PROMPT = { type: 'user', message: { role: 'user', content: 'go' } };

export const CLIENTS = {
  claude: {
    launch({ url, home, root, isSandboxed, inTerminal, isStreamed }) {
      const answered = {
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: ['dummy'] },
        projects: { [root]: { hasTrustDialogAccepted: true } },
      };
      if (inTerminal) write(join(home, '.claude.json'), JSON.stringify(answered));
      return {
        command: [
          installed(`@anthropic-ai/claude-code-linux-${process.arch}/claude`),
          ...(inTerminal ? [] : ['-p']),
          ...(isStreamed ? STREAMED : ['go']),
          ...'--permission-mode acceptEdits --allowedTools Bash'.split(' '),
          '--settings',
          JSON.stringify({ sandbox: { enabled: isSandboxed, failIfUnavailable: true } }),
        ],
        env: {
          ANTHROPIC_BASE_URL: url,
          ANTHROPIC_API_KEY: 'dummy',
          CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        },
      };
    },
    edit: (file_path, old_string, new_string) => [
      { tool: 'Read', input: { file_path } },
      { tool: 'Edit', input: { file_path, old_string, new_string } },
    ],
    shell: (command) => ({ tool: 'Bash', input: { command } }),
    call: (name, input) => ({ tool: `mcp__boardcast__${name}`, input }),
  },

  codex: {
    launch({ url, cwd, home, root, env, inTerminal, trustsHooks = true }) {
      const config = join(home, '.codex/config.toml');
      mkdirSync(join(home, '.codex'), { recursive: true });
      if (!existsSync(config)) {
        appendFileSync(config, `[projects."${root}"]\ntrust_level = "trusted"\n`);
      }
      const provider = `{name="script",base_url="${url}/v1",env_key="KEY",wire_api="responses"}`;
      const writable = [join(root, '.git'), join(root, '.git/worktrees', basename(cwd))];
      return {
        command: [
          installed('.bin/codex'),
          ...(inTerminal ? ['--no-daemon'] : ['exec']),
          ...'-s workspace-write -c model_provider="script" -c'.split(' '),
          `model_providers.script=${provider}`,
          ...(trustsHooks ? ['--dangerously-bypass-hook-trust'] : []),
          ...writable.filter(existsSync).flatMap((folder) => ['--add-dir', folder]),
          'go',
        ],
        env: { KEY: 'dummy', PATH: `${env.PATH}:${installed('.bin')}` },
      };
    },
    edit(file, before, after) {
      const lines = [`*** Update File: ${file}`, '@@', before.replace(/^/gm, '-'), `+${after}`];
      const patch = ['*** Begin Patch', ...lines, '*** End Patch'].join('\n');
      return [code(`apply_patch(${JSON.stringify(patch)})`)];
    },
    shell: (cmd, workdir) =>
      code(`exec_command(${JSON.stringify({ cmd, workdir, login: false })})`),
    call: (name, input) => code(`mcp__boardcast__${name}(${JSON.stringify(input)})`),
  },

  copilot: {
    launch({ url, home, approval, isTrusted = true, model = 'script' }) {
      const trustedFolders = isTrusted ? [home] : [];
      write(join(home, '.copilot/config.json'), JSON.stringify({ trustedFolders }));
      const allowed = approval ? '--allow-tool boardcast --allow-tool write' : '--allow-all-tools';
      return {
        command: [
          installed(`@github/copilot-linux-${process.arch}/copilot`),
          ...`-p go --no-auto-update ${allowed}`.split(' '),
        ],
        env: {
          COPILOT_OFFLINE: 'true',
          COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
          COPILOT_MODEL: model,
          COPILOT_PROVIDER_WIRE_API: model === 'script' ? 'completions' : 'responses',
        },
      };
    },
    edit: (path, old_str, new_str) => [{ tool: 'edit', input: { path, old_str, new_str } }],
    shell: (command) => ({ tool: 'bash', input: { command, description: 'Run it' } }),
    call: (name, input) => ({ tool: `boardcast-${name}`, input }),
  },

  gemini: {
    launch({ url, home, approval = 'yolo' }) {
      const settings = {
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
      };
      write(join(home, '.gemini/settings.json'), JSON.stringify(settings));
      write(join(home, '.gemini/trustedFolders.json'), JSON.stringify({ [home]: 'TRUST_FOLDER' }));
      return {
        command: [
          installed('.bin/gemini'),
          ...`-m gemini-2.5-pro --approval-mode ${approval} -p go`.split(' '),
        ],
        env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: 'dummy' },
      };
    },
    edit: (file_path, old_string, new_string) => [
      { tool: 'replace', input: { file_path, old_string, new_string, instruction: 'Change it' } },
    ],
    shell: (command, dir_path) => ({ tool: 'run_shell_command', input: { command, dir_path } }),
    call: (name, input) => ({ tool: `mcp_boardcast_${name}`, input }),
  },

  opencode: {
    launch({ url, home, inTerminal }) {
      const options = { baseURL: `${url}/v1`, apiKey: 'dummy' };
      const settings = { provider: { anthropic: { options } }, autoupdate: false };
      write(join(home, '.config/opencode/opencode.json'), JSON.stringify(settings));
      return {
        command: [
          installed(`opencode-linux-${process.arch}/bin/opencode`),
          ...`${inTerminal ? '--prompt' : 'run'} go -m anthropic/claude-sonnet-4-5`.split(' '),
        ],
        env: { OPENCODE_DISABLE_MODELS_FETCH: '1', npm_config_offline: 'true' },
      };
    },
    edit: (filePath, oldString, newString) => [
      { tool: 'read', input: { filePath } },
      { tool: 'edit', input: { filePath, oldString, newString } },
    ],
    shell: (command) => ({ tool: 'bash', input: { command, description: 'Run it' } }),
    call: (name, input) => ({ tool: `boardcast_${name}`, input }),
  },
};

/** Starts a session. Each of its methods resolves with what the model is told in return. */
export async function session(name, place, cwd, options = {}) {
  const client = CLIENTS[name];
  const model = await scriptedModel();
  const { command, env } = client.launch({
    isSandboxed: false,
    ...place,
    url: model.url,
    cwd,
    ...options,
  });
  const terminal = [
    'script',
    '-qfc',
    `stty cols 120 rows 40; exec ${command.map(shellWord).join(' ')}`,
    '/dev/null',
  ];
  const [program, ...words] = options.inTerminal ? terminal : command;
  const child = spawn(program, words, {
    cwd,
    env: { ...place.env, ...env, ...(options.inTerminal && { TERM: 'xterm-256color' }) },
    stdio: [options.inTerminal || options.isStreamed ? 'pipe' : 'ignore', 'pipe', 'pipe'],
    detached: true,
  });
  if (options.isStreamed) child.stdin.write(`${JSON.stringify(PROMPT)}\n`);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const exited = once(child, 'exit');
  const kill = async () => {
    if (child.exitCode === null && !child.signalCode) process.kill(-Number(child.pid), 'SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  const unlessExited = (told) =>
    Promise.race([told, exited.then(() => Promise.reject(new Error(`${name} ended: ${output}`)))]);
  const move = (next) => unlessExited(model.move(next));

  return {
    briefing: await unlessExited(model.opening),
    move,
    kill,
    /** Ends the turn, and resolves when the model is next asked. */
    stop: () => move(undefined),
    edit: async (file, before, after) => {
      let told = '';
      for (const next of client.edit(join(cwd, file), before, after)) told = await move(next);
      return told;
    },
    shell: (line, folder?) => move(client.shell(line, folder)),
    call: (tool, input = {}) => move(client.call(tool, input)),
    end: async () => {
      void model.move();
      child.stdin?.end();
      await exited;
      return output;
    },
  };
}
