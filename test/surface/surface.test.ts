// The record shows a change to the surface in its diff. `npm test -- surface --update` rewrites it,
// and an added line is a new promise. Whether a change is a break, `.ci/check-promises` decides.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { programFor } from '../../src/cli/commands.js';
import { jsonSchemaOf } from '../../src/protocol/describe.js';
import { PARAMETERS } from '../support/streams.js';
import { sharedServer } from '../support/server.js';
import { declarationsOf } from './declarations.js';

const server = sharedServer();

/** A line for each leaf with its whole path, so that a diff shows what changed and where. */
function lines(value, path = '') {
  const isLeaf = (each) => typeof each !== 'object' || each === null;
  if (isLeaf(value) || Object.values(value).every(isLeaf))
    return `${path} ${JSON.stringify(value)}\n`;
  return Object.entries(value)
    .map(([key, inner]) => lines(inner, `${path}${path && '.'}${key}`))
    .join('');
}

function helpOf(command) {
  command.configureHelp({ helpWidth: 1_000 });
  return [command.helpInformation(), ...command.commands.map(helpOf)].join('\n');
}

test.each(Object.entries(manifest.exports))('the types of %s', async (name, file) => {
  const record = `record/types${name.replace(/^\./, '').replace('/', '-')}.txt`;
  await expect(declarationsOf(file.replace(/\.js$/, '.d.ts'))).toMatchFileSnapshot(record);
});

test('the OpenAPI document', async () => {
  const { paths, components } = await (await fetch(`${server.url}/openapi.json`)).json();
  const record = lines({ ...paths, components })
    .replaceAll('.content.application/json.schema', '')
    .replaceAll('.properties.', '.');
  await expect(record).toMatchFileSnapshot('record/openapi.txt');
});

test("the streams' parameters", async () => {
  const schemas = Object.entries(PARAMETERS).map(([name, schema]) => [
    name,
    jsonSchemaOf(schema, 'input'),
  ]);
  await expect(lines(Object.fromEntries(schemas))).toMatchFileSnapshot('record/streams.txt');
});

test('the command line', async () => {
  await expect(helpOf(await programFor('--help'))).toMatchFileSnapshot('record/commands.txt');
});

test('the MCP tools', async () => {
  const client = new Client({ name: 'surface', version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', server.url)));
  onTestFinished(() => client.close());
  const { tools } = await client.listTools();
  const record = lines(Object.fromEntries(tools.map(({ name, ...tool }) => [name, tool])));
  await expect(record.replaceAll('.properties.', '.')).toMatchFileSnapshot('record/tools.txt');
});
