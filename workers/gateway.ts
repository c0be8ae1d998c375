import { Gateway } from '../src/gateway/gateway.js';
import { mcpRoutes } from '../src/mcp/routes.js';
import { hostOnThread } from '../src/runtime/thread.js';

hostOnThread((surroundings) => new Gateway(surroundings, [mcpRoutes]));
