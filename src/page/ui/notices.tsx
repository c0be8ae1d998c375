// How the page says what happened, and why something didn't.
import type { VNode } from 'preact';
import { messageOf } from '../../protocol/errors.js';
import { Cell, useCell } from '../live/cell.js';
import { Cancelled, isOnline, isRefusal, NotSent } from '../live/project-client.js';
import { sentence, timeOfDay } from '../model/text.js';
import { Icon } from './icon.js';

const SHOWN_MS = 4_000;

const RAW_TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

const notice = new Cell<{ text: string; isFailure: boolean; error?: unknown } | undefined>(
  undefined,
);

/** The open dialogs, the topmost last. Nothing outside that one can be seen or pressed. */
export const noticeHosts = new Cell<string[]>([]);

/** The server words its refusals for programs' authors. Whoever shows this follows `isOnline`. */
export function reasonOf(error: unknown): string | undefined {
  if (error === undefined || error instanceof Cancelled) return undefined;
  if (error instanceof NotSent) {
    return isOnline.value
      ? 'It was not sent, but you are connected again: try once more.'
      : sentence(error.message);
  }
  if (isRefusal(error, 'unavailable'))
    return 'The server gave no answer to that. It is safe to try again.';
  const words = messageOf(error)
    .replace(RAW_TIME, (time) => timeOfDay(Date.parse(time)))
    .replace(/^(?:\S+\/\S+|force|follow=\w+) needs /, 'that needs ');
  // It begins with an agent's name, which takes no capital.
  const isOfHolder = isRefusal(error, 'claim_conflict') && error.details?.waiting !== undefined;
  return isOfHolder ? `${words}.` : sentence(words);
}

export function tell(text: string): void {
  const told = { text, isFailure: false };
  notice.set(told);
  setTimeout(() => notice.value === told && notice.set(undefined), SHOWN_MS);
}

/** It stays until it is dismissed or the next notice comes. */
export function warn(text: string, error?: unknown): void {
  notice.set({ text, isFailure: true, error });
}

export function tellFailure(what: string, error: unknown): void {
  if (!(error instanceof Cancelled)) warn(what, error);
}

/** A mistyped name is accepted, since its agent may be yet to come. */
export function warnOfUnknown([name]: readonly string[] = []): void {
  if (name !== undefined) warn(`No agent named “${name}” has been on this board. Is it a typo?`);
}

export function Notices({ host }: { host?: string }): VNode {
  const [shown, top] = [useCell(notice), useCell(noticeHosts).at(-1)];
  useCell(isOnline);
  return (
    <div class="notices" aria-live="polite">
      {shown && host === top && (
        <p
          class={shown.isFailure ? 'notice bad' : 'notice good'}
          role={shown.isFailure ? 'alert' : undefined}
        >
          <Icon name={shown.isFailure ? 'warning' : 'check'} />
          <span>{[shown.text, reasonOf(shown.error)].filter(Boolean).join(' ')}</span>
          <button
            type="button"
            class="icon-button"
            aria-label="Dismiss"
            onClick={() => notice.set(undefined)}
          >
            <Icon name="close" />
          </button>
        </p>
      )}
    </div>
  );
}
