import { createRequire } from 'node:module';

export const MANIFEST = createRequire(import.meta.url)('#manifest') as {
  version: string;
  description: string;
};

export function workerFile(name: string): string {
  return createRequire(import.meta.url).resolve(`#workers/${name}`);
}
