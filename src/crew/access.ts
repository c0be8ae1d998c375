// A ticket's text becomes a prompt, so whoever can write to the board can run code as the crew's user.
// A crew therefore works no board that is open to every user of its machine.
import { renameSync, writeFileSync } from 'node:fs';
import { requestHttp } from '#transport';
import { BoardcastClient } from '../client/index.js';
import { headersOf } from '../client/http.js';
import { causeOf, jsonOrNothing, refusalFromHttp, unreachable } from '../client/refusal.js';
import { asOwner, newLink } from '../common/secrets.js';
import { textOf } from '../git/worktree.js';
import { type Identity, secretOf } from '../hook/identity.js';
import { isSameHost } from '../hook/stores.js';
import { BoardcastError, invalid } from '../protocol/errors.js';
import { addressIn, ownerTokenFileOf } from '../store/folder.js';

export interface Access {
  url: string;
  project: string;
  token: Identity['token'];
}

const ANSWER_WITHIN_MS = 30_000;

/** Makes the owner's token if the server needs it, and says so. `folder` is a local server's. */
export async function secure(access: Access, folder: string | undefined): Promise<string[]> {
  const { url, token } = access;
  const isGiven = typeof token === 'string';
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
  const headers = headersOf({ token: secretOf(token) });
  const request = { method: 'GET', headers, body: undefined, signal } as const;
  const { status, body } = await requestHttp(`${url}/session`, request).catch((error: unknown) => {
    throw unreachable(url, causeOf(error));
  });
  const session = status === 200 ? (jsonOrNothing(body) as { required?: boolean }) : undefined;
  if (session?.required) return [];
  if (!session && (status !== 401 || isGiven || !folder)) throw refusalFromHttp(url, status, body);
  if (!folder || isGiven) {
    const mend = folder
      ? 'Leave out your token, which it does not know, and the crew makes one'
      : 'Give its folder in --data if it is yours, or else a token from `boardcast token create`, run on its machine';
    const message = `the server at ${url} has no tokens, so anybody who reaches it could have a crew run their code. ${mend}`;
    throw new BoardcastError('forbidden', message);
  }
  if (!isSameHost(folder, new URL(url))) {
    throw invalid('url', `name the server as ${addressIn(folder)}, or its token won't be sent`);
  }

  const { secret = '' } = await asOwner(folder, (proof) =>
    new BoardcastClient({ url, token: proof }).call('tokens/create', {
      agent: 'crew',
      role: 'admin',
      name: 'owner',
    }),
  );
  const file = ownerTokenFileOf(folder);
  writeFileSync(`${file}.${process.pid}`, `${secret}\n`, { mode: 0o600, flush: true });
  renameSync(`${file}.${process.pid}`, file);
  return [
    `Made the owner's token, in ${file}, since whoever can write a ticket can run code as you.`,
    'Every caller of this server needs a token from now on. Your own commands and hooks find this one.',
  ];
}

/**
 * While its server restarts there is no owner's token. A request without one could reach the new
 * server and be refused for good, so it counts as not having got through.
 */
export function insisting(access: Access): Access {
  const { url, token } = access;
  if (typeof token !== 'function') return access;
  const required = (): string => {
    const secret = token();
    if (secret === undefined) throw unreachable(url, 'it is not running');
    return secret;
  };
  return { ...access, token: required };
}

/** The board's page. With the owner's token at hand, the link signs a browser in, once. */
export function pageLink({ url, project, token }: Access, folder: string | undefined): string {
  const page = `${url}/?${new URLSearchParams({ project })}`;
  const secret = folder && typeof token !== 'string' && textOf(ownerTokenFileOf(folder));
  // A browser sends the fragment to no server, so no log has it.
  return secret ? `${page}#signin=${newLink(folder, secret)}` : page;
}
