// A user's own turn, on the client that their programs use.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { getOrCreate } from '../../common/collections.js';
import { BoardcastClient } from '../../client/index.js';
import { invalid, messageOf } from '../../protocol/errors.js';
import { stopwatchMs } from '../../runtime/index.js';
import { stampedIntent } from '../digest.js';
import { FOLLOWS, type Plan } from '../plan.js';
import { type Agent, onePerProject, payloadOf, type Script, type Workload } from './scenario.js';

export async function loadScript(file: string): Promise<[Script, NonNullable<Plan['script']>]> {
  try {
    const digest = createHash('sha256')
      .update(await readFile(file))
      .digest('hex');
    // The build would turn a plain import() into require(), which can't load every module.
    // oxlint-disable-next-line typescript/no-implied-eval
    const load = new Function('url', 'return import(url)') as (url: string) => Promise<Script>;
    const script = await load(pathToFileURL(file).href);
    const { follow = 'blackboard' } = script;
    if (typeof script.default !== 'function') throw new Error('its default export is no function');
    if (!FOLLOWS.includes(follow)) throw new Error(`its follow is none of ${FOLLOWS.join(', ')}`);
    return [script, { digest: digest.slice(0, 12), follow }];
  } catch (error) {
    throw invalid('script', `${file}: ${messageOf(error)}`);
  }
}

export class Scripted implements Workload {
  readonly #plan: Plan;
  readonly #agents: Agent[];
  readonly #script: Script;
  readonly #payload: string;
  readonly #clients = new Map<Agent, BoardcastClient>();
  #turns = 0;

  constructor(plan: Plan, agents: Agent[], script: Script) {
    this.#plan = plan;
    this.#agents = agents;
    this.#script = script;
    this.#payload = payloadOf(plan);
  }

  async prepare(): Promise<void> {
    try {
      for (const agent of onePerProject(this.#agents))
        await this.#script.setup?.(this.#clientOf(agent));
    } catch (error) {
      throw invalid('script', `its setup failed: ${messageOf(error)}`);
    }
  }

  async act(agent: Agent, stampMs: number): Promise<void> {
    const lateMs = stopwatchMs() - stampMs;
    await this.#script.default(this.#clientOf(agent), {
      number: this.#turns++,
      payload: this.#payload,
      stamp: () => stampedIntent(stopwatchMs() - lateMs),
    });
  }

  #clientOf(agent: Agent): BoardcastClient {
    const { url, token } = this.#plan;
    return getOrCreate(
      this.#clients,
      agent,
      () => new BoardcastClient({ url, token, ...agent.id }),
    );
  }
}
