import { type Command, Option } from 'commander';
import { defaultIdentity } from '../../hook/identity.js';
import { fromNow } from '../../common/wording.js';
import { check } from '../../protocol/check.js';
import { BoardcastError } from '../../protocol/errors.js';
import { type Token, TOKEN_OPERATIONS } from '../../domain/tokens/schema.js';
import { JSON_OPTION } from '../connection.js';
import { dataOption } from '../flags.js';
import { note, print, printJson } from '../output.js';
import { existingStore } from '../store.js';
import { table } from '../table.js';
import type { TokenAdmin } from './admin.js';

interface Flags {
  data: string;
  json?: true;
}

interface CreateFlags extends Flags {
  role: string;
  name?: string;
  project?: string[];
  agent?: string[];
}

export function addTokenCommand(program: Command): void {
  const token = program
    .command('token')
    .description('Make, list and revoke the tokens of a data folder, served or not');
  const verb = (name: string, description: string): Command =>
    token
      .command(name)
      .description(description)
      .addOption(dataOption())
      .option(...JSON_OPTION);

  verb('create', 'Make a token and print it. From the first one on, every caller needs one')
    .addOption(
      new Option('--role <role>', 'What it may do')
        .choices(['read', 'write', 'admin'])
        .default('write'),
    )
    .option('--name <text>', 'Whom or what it is for')
    .option('--project <name...>', 'Hold it to these projects')
    .option('--agent <name...>', 'Hold it to these agent names; a last * is any ending')
    .action(create);
  verb('list', 'List the tokens, without their secrets').action(list);
  verb('revoke', 'End a token for good, with its streams and waits')
    .argument('<id>', 'As `token list` shows it')
    .action(revoke);
}

async function create({ data, json, role, name, project, agent }: CreateFlags): Promise<void> {
  const given = { agent: defaultIdentity().agent, role, name, projects: project, agents: agent };
  const input = check(TOKEN_OPERATIONS['tokens/create'].input, given);
  const { token, secret } = await withAdmin(data, (admin) => admin.create(input));
  if (secret === undefined) {
    const message = `${token.id} was made, but its secret was lost on the way: revoke it`;
    throw new BoardcastError('unavailable', message);
  }
  if (json) return printJson({ token, secret });
  note(`Made the ${token.role} token ${token.id} in ${data}. It is shown only this once.`);
  await print([secret]);
}

async function list({ data, json }: Flags): Promise<void> {
  const tokens = await withAdmin(existingStore(data), async (admin) => {
    const all: Token[] = [];
    let after: string | undefined;
    do {
      const page = await admin.list(check(TOKEN_OPERATIONS['tokens/list'].input, { after }));
      all.push(...page.tokens);
      after = page.next;
    } while (after !== undefined);
    return all;
  });
  if (json) return printJson({ tokens });
  await print(tokens.length > 0 ? tableOf(tokens) : ['No token has been made, so none is needed.']);
}

async function revoke(id: string, { data, json }: Flags): Promise<void> {
  const given = { agent: defaultIdentity().agent, id };
  const input = check(TOKEN_OPERATIONS['tokens/revoke'].input, given);
  const { token } = await withAdmin(existingStore(data), (admin) => admin.revoke(input));
  await (json ? printJson({ token }) : print([`Revoked ${token.id}.`]));
}

/** Loaded late, so that `--help` doesn't load the store's library. */
async function withAdmin<Result>(
  folder: string,
  work: (admin: TokenAdmin) => Promise<Result>,
): Promise<Result> {
  return (await import('./admin.js')).withTokenAdmin(folder, work);
}

function tableOf(tokens: Token[]): string[] {
  return table(tokens, {
    id: ({ id }) => id,
    name: ({ name }) => name,
    role: ({ role }) => role,
    projects: ({ projects }) => projects?.join(', ') ?? 'all',
    agents: ({ agents }) => agents?.join(', ') ?? 'any',
    made: ({ createdAtMs, createdBy }) => `${fromNow(createdAtMs)} by ${createdBy}`,
    revoked: ({ revokedAtMs }) => (revokedAtMs === undefined ? undefined : fromNow(revokedAtMs)),
  });
}
