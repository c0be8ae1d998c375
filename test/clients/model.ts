// A model that follows a script, behind the four APIs that the clients speak.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const DONE = { say: 'Done.' };

/** For each API: the stream of events that carries one move, `{say}` or `{tool, input}`. */
const APIS = {
  '/messages': ({ say, tool, input }, id) => [
    {
      type: 'message_start',
      message: { id, role: 'assistant', model: 'script', content: [], usage: { input_tokens: 1 } },
    },
    {
      type: 'content_block_start',
      index: 0,
      content_block: tool
        ? { type: 'tool_use', id, name: tool, input: {} }
        : { type: 'text', text: '' },
    },
    {
      type: 'content_block_delta',
      index: 0,
      delta: tool
        ? { type: 'input_json_delta', partial_json: JSON.stringify(input) }
        : { type: 'text_delta', text: say },
    },
    { type: 'content_block_stop', index: 0 },
    {
      type: 'message_delta',
      delta: { stop_reason: tool ? 'tool_use' : 'end_turn' },
      usage: { output_tokens: 1 },
    },
    { type: 'message_stop' },
  ],
  '/responses': ({ say, tool, input }, id) => {
    const call =
      typeof input === 'string'
        ? { type: 'custom_tool_call', input }
        : { type: 'function_call', arguments: JSON.stringify(input) };
    const item = tool
      ? { ...call, id, call_id: id, name: tool }
      : { type: 'message', id, role: 'assistant', content: [{ type: 'output_text', text: say }] };
    return [
      { type: 'response.output_item.done', output_index: 0, item },
      { type: 'response.completed', response: { id, status: 'completed', output: [item] } },
    ];
  },
  '/chat/completions': ({ say, tool, input }, id) => {
    const call = { name: tool, arguments: JSON.stringify(input) };
    const delta = tool
      ? { role: 'assistant', tool_calls: [{ index: 0, id, type: 'function', function: call }] }
      : { role: 'assistant', content: say };
    return [{ id, choices: [{ index: 0, delta, finish_reason: tool ? 'tool_calls' : 'stop' }] }];
  },
  ':streamGenerateContent': ({ say, tool, input }) => {
    const part = tool ? { functionCall: { name: tool, args: input } } : { text: say };
    return [{ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }] }];
  },
};

/** Every string in a request, so that a test need not know where an API puts what. */
function stringsIn(value) {
  if (typeof value === 'string') return [value];
  return Object.values(value ?? {}).flatMap(stringsIn);
}

/**
 * `move` makes the model's next move, and resolves with what the client tells it afterwards. In
 * between the client waits, so a test can take turns among several live sessions. Or `script` makes
 * every move, from all that a session has said and the count of its moves so far.
 */
export async function scriptedModel(script?) {
  let turn = Promise.withResolvers();
  let answer;
  let heard = '';
  let moves = 0;

  const serve = async (request, response) => {
    const body = await text(request);
    const api = Object.keys(APIS).find((path) => request.url.split('?')[0].endsWith(path));
    if (!api || !body) return void response.writeHead(404).end('{}');
    const send = (move) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (const event of APIS[api](move, `move_${++moves}`)) {
        const name = event.type ? `event: ${event.type}\n` : '';
        response.write(`${name}data: ${JSON.stringify(event)}\n\n`);
      }
      response.end();
    };
    if (script) {
      const made =
        new Set(body.match(/move_\d+/g)).size || body.split('"functionResponse"').length - 1;
      const hasTools = /"(Bash|bash|exec|read_file)"/.test(body) && !body.includes('thread_title');
      return send(
        (hasTools && (await script(stringsIn(JSON.parse(body)).join('\n'), made))) || DONE,
      );
    }
    // Some requests are the client's own, such as for a title. Only Codex's offer tools.
    if (!/"(Bash|bash|exec|replace)"/.test(body) || body.includes('thread_title'))
      return send(DONE);
    const before = new Map();
    for (const line of heard.split('\n')) before.set(line, (before.get(line) ?? 0) + 1);
    heard = stringsIn(JSON.parse(body)).join('\n');
    const isNew = (line) => before.set(line, (before.get(line) ?? 0) - 1).get(line) < 0;
    answer = send;
    turn.resolve(heard.split('\n').filter(isNew).join('\n'));
  };
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    opening: turn.promise,
    move(move = DONE) {
      turn = Promise.withResolvers();
      answer(move);
      return turn.promise;
    },
  };
}
