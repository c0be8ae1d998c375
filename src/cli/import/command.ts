import type { Command } from 'commander';
import { type BoardcastClient, BoardcastError, type CallInput } from '../../client/index.js';
import { counted } from '../../common/wording.js';
import { check } from '../../protocol/check.js';
import { OPERATIONS, type Output } from '../../protocol/operations/index.js';
import {
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from '../connection.js';
import { print, printJson } from '../output.js';
import { nameOfFile, readTextFile } from '../text-file.js';
import { type JsonRow, jsonRowsOf } from './json-rows.js';
import { ticketsOf } from './ticket-rows.js';

export function addImportCommand(tickets: Command): void {
  const command = tickets
    .command('import')
    .description('Create or update tickets from a file, all or none.')
    .argument(
      '<file>',
      'A JSON array or JSON Lines, of tickets or of `gh` issues; - for standard input',
    )
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true }).action(
    async (file: string, options: ConnectionOptions & { json?: true }) => {
      const answer = await importFile(clientFor(options), file);
      if (options.json) return printJson(answer);
      await print([`Created ${counted(answer.created, 'ticket')}, updated ${answer.updated}.`]);
    },
  );
}

async function importFile(
  client: BoardcastClient,
  file: string,
): Promise<Output<'tickets/import'>> {
  const { text } = await readTextFile(file);
  let rows: JsonRow[] = [];
  try {
    // What a failed `gh` leaves in a pipe. An export with no issues is `[]`.
    if (text.trim() === '') throw new BoardcastError('invalid', 'it is empty');
    rows = jsonRowsOf(text);
    const input = { agent: client.agent, tickets: ticketsOf(rows) };
    check(OPERATIONS['tickets/import'].input, input);
    return await client.call('tickets/import', input as CallInput<'tickets/import'>);
  } catch (error) {
    if (!(error instanceof BoardcastError) || error.code === 'unavailable') throw error;
    const problem = error.message.replace(
      /^tickets\[(\d+)\](?:\.|: )?/,
      (field, index: string) => `${rows[Number(index)]?.location ?? field}: `,
    );
    const advice = error.code === 'too_large' ? ' Split the file, and import each part.' : '';
    const message = `${nameOfFile(file)}: ${problem}. Nothing was imported.${advice}`;
    throw new BoardcastError(error.code, message, error.details);
  }
}
