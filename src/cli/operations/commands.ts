import type { Command } from 'commander';
import type { BoardcastClient, CallInput, Ticket } from '../../client/index.js';
import { unique } from '../../common/collections.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { type Fields, isFields } from '../../protocol/json.js';
import { worktreeAt } from '../../git/worktree.js';
import { callsIn } from '../../hook/git-calls.js';
import { check } from '../../protocol/check.js';
import { fieldsOf } from '../../protocol/describe.js';
import {
  OPERATION_NAMES,
  type OperationName,
  OPERATIONS,
} from '../../protocol/operations/index.js';
import { takesAgent } from '../../protocol/routes.js';
import {
  allTickets,
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from '../connection.js';
import { addEventsAction } from '../events.js';
import { EXIT_OF_REFUSAL } from '../exit-codes.js';
import { addImportCommand } from '../import.js';
import { print, printJson } from '../output.js';
import { answerLines } from './answer.js';
import { addFields, inputOf } from './fields.js';

const LOOKED_UP_SINGLY = 50;

/** Makes `NOUN/VERB` the command `boardcast NOUN VERB`, for every operation in the table. */
export function addOperationCommands(program: Command): void {
  const nouns = new Map<string, Command>();
  for (const name of OPERATION_NAMES) {
    const [noun = '', verb = ''] = name.split('/');
    const parent = nouns.get(noun) ?? program.command(noun).helpGroup('Operations:');
    nouns.set(noun, parent);
    if (name === 'tickets/import') addImportCommand(parent);
    else addOperation(parent.command(verb), name);
  }
  for (const [noun, parent] of nouns) {
    parent.description(parent.commands.map((command) => command.name()).join(', '));
    if (noun === 'events') addEventsAction(parent);
  }
}

function addOperation(command: Command, name: OperationName): void {
  const operation = OPERATIONS[name];
  const { caller } = operation.command;
  addFields(command.description(operation.description), name);
  const project = fieldsOf(operation.input).find((field) => field.name === 'project');
  withConnectionOptions(command.option(...JSON_OPTION), {
    agent: takesAgent(name) || caller !== undefined,
    project: project?.required ? `${project.schema.description} (required)` : undefined,
  });
  command.action(async () => {
    const options = command.optsWithGlobals<ConnectionOptions & { json?: true }>();
    const client = clientFor(options);
    const input = await inputOf(command, name);
    if (caller) input[caller] ??= client.agent;
    // Checked here too, so that a mistake is named even while the server is down.
    check(operation.input, takesAgent(name) ? { agent: client.agent, ...input } : input);

    const answer: Record<string, unknown> = await callsIn(client, worktreeAt(process.cwd()))(
      name,
      input as CallInput<typeof name>,
    );
    const failure = operation.command.failsAs?.(answer);
    if (failure) process.exitCode = EXIT_OF_REFUSAL[failure];
    if (options.json) return printJson(answer);
    await print(answerLines(name, await withKeys(client, answer), input));
  });
}

/** People know a ticket by its key, also where another ticket depends on it. */
async function withKeys(client: BoardcastClient, answer: Fields): Promise<Fields> {
  const shown = [answer.tickets ?? answer.ticket].flat().filter(isFields) as Ticket[];
  const names = new Map(shown.map((ticket) => [ticket.id, nameOf(ticket)]));
  const unknown = unique(shown.flatMap((it) => it.dependsOn)).filter((id) => !names.has(id));
  const others =
    unknown.length > LOOKED_UP_SINGLY
      ? allTickets(client)
      : (
          await Promise.all(unknown.map((ticket) => client.call('tickets/list', { ticket })))
        ).flatMap(({ tickets }) => tickets);
  for await (const ticket of others) names.set(ticket.id, nameOf(ticket));
  for (const ticket of shown) ticket.dependsOn = ticket.dependsOn.map((id) => names.get(id) ?? id);
  return answer;
}
