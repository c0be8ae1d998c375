// One line for each entity. Its exports named *_OPERATIONS join the table of operations, and its
// types those of protocol/rows.ts. This loads zod, so rules take only types from a schema.
export * from './agents/schema.js';
export * from './claims/schema.js';
export * from './graphs/schema.js';
export * from './handovers/schema.js';
export * from './inbox/schema.js';
export * from './landings/schema.js';
export * from './messages/schema.js';
export * from './offers/schema.js';
export * from './reviews/schema.js';
export * from './tickets/schema.js';
export * from './tokens/schema.js';
