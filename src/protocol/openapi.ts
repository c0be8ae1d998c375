import { fieldsOf, jsonSchemaOf } from './describe.js';
import { ERROR_STATUS } from './errors.js';
import { PROTOCOL_VERSION } from './messages.js';
import { OPERATION_NAMES, type OperationName, OPERATIONS } from './operations/index.js';
import { isRead, routeOf } from './routes.js';

const ERROR_SCHEMA = {
  type: 'object',
  required: ['error'],
  properties: {
    error: {
      type: 'object',
      required: ['code', 'message'],
      properties: {
        code: { enum: Object.keys(ERROR_STATUS) },
        message: { type: 'string' },
        details: { type: 'object' },
      },
    },
  },
};

export function openApiDocument(): object {
  const paths = OPERATION_NAMES.map((name) => {
    const { method, path } = routeOf(name);
    return [path, { [method.toLowerCase()]: describeOperation(name) }] as const;
  });
  return {
    openapi: '3.1.0',
    info: { title: 'Boardcast', version: String(PROTOCOL_VERSION) },
    paths: Object.fromEntries(paths),
    // A server that has no token yet takes calls without one.
    security: [{ token: [] }, {}],
    components: {
      schemas: { Error: ERROR_SCHEMA },
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
    },
  };
}

function describeOperation(name: OperationName): object {
  const { description, role, input, output } = OPERATIONS[name];
  const taken = isRead(name)
    ? {
        parameters: fieldsOf(input).map((field) => {
          return { name: field.name, in: 'query', required: field.required, schema: field.schema };
        }),
      }
    : { requestBody: { required: true, content: asJson(jsonSchemaOf(input, 'input')) } };
  return {
    operationId: name.replace('/', '_'),
    summary: description,
    'x-role': role,
    ...taken,
    responses: {
      // As input, an object is left open, and answers may gain fields.
      200: { description: 'Done', content: asJson(jsonSchemaOf(output, 'input')) },
      default: { description: 'Refused', content: asJson({ $ref: '#/components/schemas/Error' }) },
    },
  };
}

function asJson(schema: object): object {
  return { 'application/json': { schema } };
}
