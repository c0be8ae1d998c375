// What the hooks, the guard and the bridge ask of the board.
import type { BoardcastClient, Call, CallInput, Claim } from '../client/index.js';
import { ignore } from '../common/log.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { actAsOne } from './sessions.js';

export interface HeldFile {
  file: string;
  claim: Claim;
}

export interface Claiming {
  /** The claim that now covers each file that is the agent's. */
  own: Map<string, Claim>;
  held: HeldFile[];
}

/** Marks the claims that were taken for an edit, and may therefore be given up without asking. */
const EDIT_INTENT = 'Editing';
/** To withdraw it finds the agent's peer. */
const NOTHING = { name: 'boardcast:activity' };
/** So many of the longest paths still fit in one request. */
const FILES_PER_REQUEST = 500;
const CHECK_WITHIN_MS = 5_000;
/** Up to here each file has a claim of its own. More than that are a formatter's or a generator's. */
const FILES_CLAIMED_SINGLY = 16;

export function isForEdit({ intent, paths, locks, ticket }: Claim): boolean {
  return intent === EDIT_INTENT && paths.length + locks.length === 0 && ticket === undefined;
}

export async function claimsOf({ call }: BoardcastClient, holder: string): Promise<Claim[]> {
  return (await call('claims/list', { holder, limit: LIMITS.pageRows })).claims;
}

/** The files under an exclusive claim of another agent, not counting its parent or its subagents. */
export async function heldByOthers(
  { call }: Pick<BoardcastClient, 'call'>,
  agent: string,
  files: string[],
): Promise<HeldFile[]> {
  const checks = batchesOf(files, FILES_PER_REQUEST).map((batch) =>
    call('claims/check', { agent, files: batch }, { timeoutMs: CHECK_WITHIN_MS }),
  );
  const held = (await Promise.all(checks)).flatMap(({ blocked }) => blocked);
  return held.filter(({ claim }) => !actAsOne(claim.agent, agent));
}

/** Renews the agent's claims that cover the files, and claims the rest where they are free. */
export async function claimFiles(
  client: BoardcastClient,
  agent: string,
  files: string[],
  claims?: Claim[],
): Promise<Claiming> {
  // Asking anew for a file inside its own claim would put the agent behind that claim's queue.
  const own = await renewCovering(client, agent, files, claims ?? (await claimsOf(client, agent)));
  let wanted = files.filter((file) => !own.has(file));
  const isBulk = wanted.length > FILES_CLAIMED_SINGLY;
  const held = isBulk ? await heldByOthers(client, agent, wanted) : [];
  const refused = new Set(held.map(({ file }) => file));
  wanted = wanted.filter((file) => !refused.has(file.normalize()));

  const acquire = async (batch: string[]): Promise<unknown> => {
    try {
      const input = { agent, files: batch, intent: EDIT_INTENT };
      const { claim } = await client.call('claims/acquire', input);
      for (const file of batch) own.set(file, claim);
    } catch (error) {
      const { code, details = {} } = asRefusal(error);
      if (code !== 'claim_conflict') throw error;
      const [file = ''] = batch;
      if (batch.length > 1) {
        for (const half of batchesOf(batch, Math.ceil(batch.length / 2))) await acquire(half);
        return;
      }
      // Only an exclusive claim stops the work: a shared one or a queue does not.
      for (const claim of details.holders as Claim[]) {
        if (actAsOne(claim.agent, agent)) own.set(file, claim);
        else if (claim.mode === 'exclusive') held.push({ file, claim });
      }
    }
  };
  await Promise.all(batchesOf(wanted, isBulk ? FILES_PER_REQUEST : 1).map(acquire));
  return { own, held };
}

async function renewCovering(
  client: BoardcastClient,
  agent: string,
  files: string[],
  claims: Claim[],
): Promise<Map<string, Claim>> {
  const byFile = new Map(claims.flatMap((claim) => claim.files.map((file) => [file, claim])));
  const wide = claims.filter(({ paths }) => paths.length > 0);
  const area = wide.length > 0 ? await import('../paths/path-index.js') : undefined;
  const covering = new Map<string, Claim>();
  for (const file of files) {
    const one = { paths: [], files: [file.normalize()] };
    const claim =
      byFile.get(file.normalize()) ?? wide.find((each) => area?.meetingPaths(each, one).length);
    if (claim) covering.set(file, claim);
  }
  // A claim may end between the two calls. Any other failure comes again when its files are claimed.
  const renew = (claim: Claim): Promise<unknown> =>
    client.call('claims/renew', { agent, claims: [claim.id] }).catch(() => {
      for (const [file, each] of covering) if (each === claim) covering.delete(file);
    });
  for (const batch of batchesOf([...new Set(covering.values())], FILES_CLAIMED_SINGLY)) {
    await Promise.all(batch.map(renew));
  }
  return covering;
}

/** Gives up a claim, unless it has ended, has been handed over, or is beyond this token. */
export async function release({ call }: BoardcastClient, agent: string, id: string): Promise<void> {
  await call('claims/release', { agent, claim: id }).catch((error: unknown) => {
    if (!['not_found', 'not_holder', 'forbidden'].includes(asRefusal(error).code)) throw error;
  });
}

/** Hands over a ticket or some claims, for an agent that is no longer there to do it. */
export async function passOn(
  { call }: BoardcastClient,
  offer: CallInput<'handovers/publish'> & { to: string },
): Promise<void> {
  const { handover } = await call('handovers/publish', offer);
  await call('handovers/take', { agent: offer.to, handover: handover.id });
}

/** Ends the claim of an agent that is gone. Its ticket passes to the heir, unless that has one. */
export async function succeed(client: BoardcastClient, claim: Claim, heir: string): Promise<void> {
  const { id, agent, ticket } = claim;
  if (ticket === undefined) return release(client, agent, id);
  const doing = async (assignee: string): Promise<string[]> =>
    (await client.call('tickets/list', { assignee, status: 'doing' })).tickets.flatMap((each) =>
      each.person ? [] : each.id,
    );
  // What was handed in keeps its claim until it lands.
  if (!(await doing(agent)).includes(ticket)) return;
  if ((await doing(heir)).length > 0) return release(client, agent, id);
  const note = `Left by ${agent}, a conversation in this worktree that has ended`;
  await passOn(client, { agent, ticket, to: heir, note });
  const text = `The ticket ${ticket} is yours now, since you work on its files. ${note}.`;
  await client.call('messages/send', { to: [heir], text });
}

/**
 * Puts the agent on the board, or shows that it is at work there. Unlike a heartbeat, a withdrawal
 * counts as activity, and one of a name that nobody announces changes nothing else. Presence is a
 * courtesy, so its failure is no reason to stop or pass an edit.
 */
export async function showActivity(call: Call): Promise<void> {
  await call('peers/withdraw', NOTHING)
    .then(({ peer }) => (peer ? undefined : call('peers/attach', {})))
    .catch(ignore);
}

/** There may be two peers: after a restart, a hook can come sooner than the bridge's socket. */
export async function leaveBoard({ call }: BoardcastClient): Promise<void> {
  for (let count = 0; count < 2; count += 1) {
    const { peer } = await call('peers/withdraw', NOTHING);
    if (!peer) return;
    // The bridge is ending too, so its peer may be gone by now.
    await call('peers/detach', { peer: peer.id }).catch(ignore);
  }
}

function batchesOf<Item>(items: Item[], size: number): Item[][] {
  const count = Math.ceil(items.length / size);
  return Array.from({ length: count }, (_, index) => items.slice(index * size, (index + 1) * size));
}
