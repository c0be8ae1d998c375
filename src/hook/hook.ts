// Answers one event of a coding client. The client's adapter reads it and writes the answer; all
// that lies between is the same for every client.
import { invalid, messageOf } from '../protocol/errors.js';
import { oneLine } from '../protocol/text.js';
import {
  type Adapter,
  eventOf,
  type HookEvent,
  type HookOutput,
  type Payload,
  type Phase,
  type Reply,
} from './event.js';
import { strictness } from './identity.js';
import { type HookOptions, HookContext, type Said } from './context.js';
import { afterTool, beforeTool, changesFiles } from './tools.js';

type Handler = (context: HookContext) => Promise<Said>;

/** Tool calls are many and must be quick, so they don't load what the other phases need. */
const ofSession =
  (name: 'start' | 'stop' | 'end' | 'subagentStart' | 'subagentStop'): Handler =>
  async (context) =>
    (await import('./lifecycle.js'))[name](context);

const HANDLERS: Record<Phase, Handler> = {
  start: ofSession('start'),
  'before-tool': beforeTool,
  async 'after-tool'(context) {
    const { session, event } = context;
    const said = await afterTool(context);
    if (!session?.isUnbriefed || event.subagent || event.isUnheard) return said;
    const briefing = await ofSession('start')(context).catch((): Said => ({}));
    return { context: [briefing, said].flatMap((each) => each.context ?? []) };
  },
  stop: ofSession('stop'),
  // Whatever fails, the news stays unread for the next hook.
  idle: async (context) => (await import('./waiter.js')).waitForNews(context).catch(() => ({})),
  end: ofSession('end'),
  'subagent-start': ofSession('subagentStart'),
  'subagent-stop': ofSession('subagentStop'),
};

export async function answerHook(
  client: Adapter,
  input: string,
  options: HookOptions = {},
): Promise<HookOutput> {
  let event: HookEvent | undefined;
  try {
    event = eventOf(client, parse(input));
    if (!event) return {};
    if (options.wake) event.phase = 'idle';
    const { refusal, context, warning } = await handle(new HookContext(client, event, options));
    return client.write(
      { refusal: asPlainText(refusal), context: asPlainText(context), warning },
      event,
    );
  } catch (error) {
    // What can't be read as an event may come from a client that we don't know.
    const isStopped =
      (strictness(options, event?.cwd) ?? !!event) &&
      !options.wake &&
      (!event || (await changesFiles(event)));
    return client.write(failure(error, isStopped), event ?? { name: '', phase: 'before-tool' });
  }
}

async function handle(context: HookContext): Promise<Said> {
  const handler = HANDLERS[context.event.phase];
  try {
    return await handler(context);
  } catch (error) {
    const { startServerFor } = await import('./local-server.js');
    if (!(await startServerFor(context, error))) throw error;
    return handler(context);
  }
}

function parse(text: string): Payload {
  let payload: Partial<Payload> | null;
  try {
    payload = JSON.parse(text.trim()) as typeof payload;
  } catch (error) {
    throw invalid('standard input', `is not a hook event in JSON (${messageOf(error)})`);
  }
  if (typeof payload?.hook_event_name !== 'string') throw invalid('hook_event_name', 'is required');
  return payload as Payload;
}

function failure(error: unknown, isStopped: boolean): Reply {
  const cause = oneLine(messageOf(error));
  if (!isStopped) return { warning: `boardcast: warning: claims are not being checked: ${cause}` };
  const advice = 'Ask the user to run `boardcast doctor`.';
  return { refusal: `boardcast: blocked, because claims cannot be checked: ${cause}\n${advice}` };
}

/** The names of files and branches are other people's words too, and must not begin a line. */
function asPlainText(lines: string[] = []): string | undefined {
  const plain = lines.map((line) => (/^ */.exec(line)?.[0] ?? '') + oneLine(line));
  return plain.join('\n') || undefined;
}
