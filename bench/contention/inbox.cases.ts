import { LIMITS } from '../../src/protocol/limits.js';
import { repeat } from '../support.js';
import { type Board, type Case, type Cases, type Sizes, times } from './case.js';

/** As an MCP client of the 2025 revisions calls it. */
async function tool({ client }: Board, name: string, input: object = {}): Promise<void> {
  const query = new URLSearchParams({ project: client.project, agent: 'model' });
  const response = await fetch(`${client.url}/mcp?${query.toString()}`, {
    method: 'POST',
    headers: { accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name, arguments: input },
    }),
  });
  const text = await response.text();
  if (!text.includes('"isError":false') || text.includes('could not be read')) {
    throw new Error(`${name} gave ${text.slice(0, 300)}`);
  }
}

const claims = {
  usual: 1_000,
  limit: LIMITS.claimsPerProject - 1,
  build: ({ call }: Board, count: number) =>
    repeat(count, 256, (index) =>
      call('claims/acquire', { agent: `holder-${index % 200}`, files: [`src/held-${index}.ts`] }),
    ),
};

/** Unread by others, so that it fills their inboxes too. */
const messages = {
  usual: 1_000,
  limit: LIMITS.messagesPerProject,
  build: ({ call }: Board, count: number) =>
    repeat(count, 256, (index) =>
      call('messages/send', { text: 'word '.repeat(60), to: [`reader@${index % 200}`] }),
    ),
};

function pings(names: number, request: Sizes): Case {
  const ping = { kind: 'app.ping', summary: 'Ping', to: times(names, (index) => `a${index}`) };
  return {
    request,
    send: ({ call }, size) => call('events/append', { events: times(size, () => ping) }),
  };
}

export default {
  'tool-beside-claims': {
    state: claims,
    async send(board) {
      await tool(board, 'claims_acquire', { files: ['wanted.ts'] });
      await tool(board, 'claims_list', { holder: 'model' });
      await tool(board, 'claims_release');
    },
  },
  'board-tool-beside-claims': {
    state: claims,
    // A change in between, so that nothing can be answered from the last time.
    async prepare({ call }, _size, round) {
      await call('claims/release', {});
      await call('claims/acquire', { files: [`round-${round}.ts`] });
    },
    send: (board) => tool(board, 'blackboard_get', { limit: 20 }),
  },
  'send-and-take': {
    state: messages,
    request: { usual: 1, limit: LIMITS.namesPerMessage },
    async send({ call }, size) {
      await call('messages/send', { text: 'Hello', to: times(size, (index) => `agent@${index}`) });
      await call('messages/list', { for: 'agent@0', limit: 1 });
      await call('inbox/take', { agent: 'agent@0' });
    },
  },
  'events-to-many': pings(LIMITS.pathsPerClaim, { usual: 10, limit: 100 }),
  'events-to-one': pings(1, { usual: 100, limit: 6_000 }),
} satisfies Cases;
