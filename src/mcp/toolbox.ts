import { check } from '../protocol/check.js';
import { asRefusal, invalid } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import type { OperationName, Output } from '../protocol/operations/index.js';
import { takesAgent } from '../protocol/routes.js';
import { adviceFor } from './advice.js';
import { coerceArguments } from './arguments.js';
import { abridged, firstEvents, largestPage } from './pages.js';
import type { ToolDefinition } from './tools.js';
import { DATA_NOTICE, unreadLines, waitingFor } from './waiting-for.js';

/** How a tool reaches the board: the dispatcher inside the server, a client in `boardcast mcp`. */
export type CallBoard = <Name extends OperationName>(
  name: Name,
  input: Fields,
  signal?: AbortSignal,
) => Promise<Output<Name>>;

export interface Identity {
  project: string;
  /** Over HTTP nothing need name one. Without one, only reads work. */
  agent: string | undefined;
}

export interface Outcome {
  result: Fields;
  isRefusal: boolean;
}

const UNNAMED =
  'is required: pass a name of your own, the same in every call (or put ?agent=NAME in the MCP URL)';

/** Runs the tools for one connection. It knows nothing of MCP's transports or revisions. */
export class Toolbox {
  readonly #call: CallBoard;
  readonly #defaults: Identity;

  constructor(call: CallBoard, defaults: Identity) {
    this.#call = call;
    this.#defaults = defaults;
  }

  async run(tool: ToolDefinition, given: Fields, signal: AbortSignal): Promise<Outcome> {
    const coerced = coerceArguments(tool.input, given);
    const identity = {
      project: typeof coerced.project === 'string' ? coerced.project : this.#defaults.project,
      agent: typeof coerced.agent === 'string' ? coerced.agent : this.#defaults.agent,
    };
    let answer: Fields;
    let advice: string | undefined;
    try {
      const { agent: _agent, project: _project, ...input } = check(tool.input, coerced);
      const filled = { ...tool.defaults?.(input, identity.agent), ...input };
      answer = await this.#answer(tool, identity, filled, signal);
    } catch (thrown) {
      signal.throwIfAborted();
      const error = asRefusal(thrown);
      answer = { error: error.toJSON() };
      advice = tool.advice?.(error) ?? adviceFor(error);
    }
    const waitingForYou = await this.#waitingFor(identity).catch(() => [
      'Unknown: the board could not be read',
    ]);
    const notes = { whatToDo: advice, you: identity.agent, waitingForYou, notice: DATA_NOTICE };
    return { result: { ...abridged(answer), ...notes }, isRefusal: advice !== undefined };
  }

  async #waitingFor({ project, agent }: Identity): Promise<string[]> {
    if (agent === undefined) return [];
    const inbox = await this.#call('inbox/list', { project, for: agent, limit: 1 });
    return [...waitingFor(inbox.open), ...unreadLines(inbox)];
  }

  async #answer(
    { operation }: ToolDefinition,
    identity: Identity,
    input: Fields,
    signal: AbortSignal,
  ): Promise<Fields> {
    const { project, agent } = identity;
    if (agent === undefined && takesAgent(operation)) throw invalid('agent', UNNAMED);
    if (takesAgent(operation)) return this.#call(operation, { ...input, project, agent }, signal);

    const { limit } = input;
    if (typeof limit !== 'number') return this.#call(operation, { ...input, project }, signal);
    return largestPage(limit, async (rows) => {
      const page = await this.#call(operation, { ...input, project, limit: rows }, signal);
      return 'lastOffset' in page ? firstEvents(page as Output<'events/list'>, rows) : page;
    });
  }
}
