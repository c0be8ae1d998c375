export type { ServerOptions } from './server/options.js';
export { type Server, startServer } from './server/server.js';
