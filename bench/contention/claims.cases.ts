import { ignore } from '../../src/common/log.js';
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

const wanted = (count: number): string[] => times(count, (index) => `src/wanted-${index}.ts`);

/** They share a case, because 100,000 claims take long to make. */
async function useEveryOperation({ call }: Board, size: number): Promise<void> {
  const [files, locks] = [wanted(size), ['merge:main']];
  const { claim } = await call('claims/acquire', { files, locks });
  const next = call('claims/acquire', { agent: 'next', files, waitSeconds: LIMITS.waitSeconds });
  await call('claims/acquire', { agent: 'refused', locks }).catch(ignore);
  await call('claims/renew', { claims: [claim.id] });
  await call('claims/check', { files, fence: claim.fence });
  await call('claims/list', { holder: 'bench' });
  await call('claims/release', {});
  await next;
  await call('claims/release', { agent: 'next' });
}

export default {
  'every-operation': {
    state: { usual: 1_000, limit: LIMITS.claimsPerProject - 1, build: hold },
    request: { usual: 10, limit: LIMITS.pathsPerClaim },
    send: useEveryOperation,
  },
  'release-of-all': {
    request: { usual: 100, limit: 2_000 },
    prepare: ({ call }, size) =>
      repeat(size, 256, (index) => call('claims/acquire', { files: [`src/${index}.ts`] })),
    send: ({ call }) => call('claims/release', {}),
  },
} satisfies Cases;
