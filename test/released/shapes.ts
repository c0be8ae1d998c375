// The parts of the surface that are no JSON Schemas, restated as such.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const ROLES = ['read', 'write', 'admin'];

const objectOf = (entries, required = []) => ({
  type: 'object',
  properties: Object.fromEntries(entries),
  required,
});

const functionOf = (takes, gives?) => ({ type: 'function', takes, gives });

export const mapOf = (record, shapeOf) =>
  objectOf(Object.entries(record).map(([name, value]) => [name, shapeOf(value)]));

export function openApiShape({ paths, components }) {
  const schemaIn = (part) => part.content['application/json'].schema;
  const operationOf = ({ parameters, requestBody, responses, ...operation }) => {
    const input = requestBody
      ? schemaIn(requestBody)
      : objectOf(
          parameters.map(({ name, schema }) => [name, schema]),
          parameters.filter(({ required }) => required).map(({ name }) => name),
        );
    const role = { enum: ROLES.slice(ROLES.indexOf(operation['x-role'])) };
    const id = { const: operation.operationId };
    return functionOf(objectOf(Object.entries({ input, role, id })), schemaIn(responses[200]));
  };
  return objectOf([
    ...Object.entries(paths).map(([path, methods]) => [path, mapOf(methods, operationOf)]),
    ...Object.entries(components.schemas),
  ]);
}

export async function toolsShape(url) {
  const client = new Client({ name: 'surface', version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url)));
  const { tools } = await client.listTools();
  await client.close();
  return objectOf(tools.map(({ name, inputSchema }) => [name, inputSchema]));
}

/** A command's subcommands, arguments and flags, hidden ones too, under each of their names. */
export function commandShape(command) {
  const parts = [
    ...command.commands.map((inner) => ({
      names: [inner.name(), ...inner.aliases()],
      shape: commandShape(inner),
    })),
    ...command.registeredArguments.map((argument, index) => ({
      names: [`argument ${index + 1}`],
      shape: valueShape(argument, argument.defaultValue),
      isRequired: argument.required,
    })),
    ...command.options.map((option) => ({
      names: [option.long, option.short].filter(Boolean),
      shape: flagShape(option),
      isRequired: option.mandatory && option.defaultValue === undefined,
    })),
  ];
  return objectOf(
    parts.flatMap(({ names, shape }) => names.map((name) => [name, shape])),
    parts.filter(({ isRequired }) => isRequired).map(({ names }) => names[0]),
  );
}

function flagShape(option) {
  const { required, optional, envVar, defaultValue } = option;
  const forms = [
    !required && { type: 'boolean' },
    (required || optional) && valueShape(option),
    envVar && { const: `$${envVar}` },
  ];
  return { anyOf: forms.filter(Boolean), ...defaultOf(defaultValue) };
}

function valueShape({ argChoices, variadic }, usual?) {
  const one = argChoices ? { enum: argChoices } : { type: 'string' };
  return { anyOf: variadic ? [one, { type: 'array', items: one }] : [one], ...defaultOf(usual) };
}

const defaultOf = (value) => (value === undefined ? {} : { default: value });
