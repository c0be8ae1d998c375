import { LIMITS } from '../../src/protocol/limits.js';
import { repeat } from '../support.js';
import { type Board, type Cases, times } from './case.js';

function hold({ call }: Board, count: number): Promise<void> {
  return repeat(count, 256, (index) =>
    call('claims/acquire', {
      agent: `holder-${index % 200}`,
      files: [`src/part-${index % 100}/held-${index}.ts`],
    }),
  );
}

export default {
  'acquire-and-release': {
    state: { usual: 1_000, limit: LIMITS.claimsPerProject - 1, build: hold },
    request: { usual: 100, limit: LIMITS.pathsPerClaim },
    async send({ call }, size) {
      await call('claims/acquire', { files: times(size, (index) => `src/wanted-${index}.ts`) });
      await call('claims/release', {});
    },
  },
} satisfies Cases;
