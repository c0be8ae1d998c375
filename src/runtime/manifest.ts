import { createRequire } from 'node:module';

export const MANIFEST = createRequire(import.meta.url)('#manifest') as {
  version: string;
  description: string;
};
