import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';

const REVISIONS = { old: 'legacy', new: { pin: '2026-07-28' } };

async function connect(transport, revision) {
  const versionNegotiation = { mode: REVISIONS[revision] };
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation });
  onTestFinished(() => client.close());
  await client.connect(transport);
  const expecting =
    (isError) =>
    async (name, input = {}, options?) => {
      const result = await client.callTool({ name, arguments: input }, options);
      const { text } = result.content[0];
      if (result.isError !== isError) throw new Error(`${name} gave ${text}`);
      return JSON.parse(text);
    };
  return { client, transport, call: expecting(false), refusal: expecting(true) };
}

export function overHttp({ url }, query, { revision = 'new', headers = {} } = {}) {
  const address = new URL(`${url}/mcp?${new URLSearchParams(query)}`);
  const transport = new StreamableHTTPClientTransport(address, { requestInit: { headers } });
  return connect(transport, revision);
}

export function overStdio({ env }, cwd, { revision = 'old', ...entry } = {}) {
  const server = { command: 'boardcast', args: ['mcp'], ...entry, cwd, env, stderr: 'pipe' };
  return connect(new StdioClientTransport(server), revision);
}
