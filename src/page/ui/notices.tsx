import type { VNode } from 'preact';
import { messageOf } from '../../protocol/errors.js';
import { Cell, useCell } from '../live/cell.js';
import { Cancelled, isRefusal } from '../live/project-client.js';
import { sentence } from '../model/text.js';
import { Icon } from './icon.js';

const SHOWN_MS = 4_000;

const notice = new Cell<{ text: string; isFailure: boolean } | undefined>(undefined);

export function reasonOf(error: unknown): string | undefined {
  if (error instanceof Cancelled) return undefined;
  const reason = sentence(messageOf(error));
  return isRefusal(error, 'unavailable') ? `${reason} It is safe to try again.` : reason;
}

export function tell(text: string): void {
  const told = { text, isFailure: false };
  notice.set(told);
  setTimeout(() => notice.value === told && notice.set(undefined), SHOWN_MS);
}

/** It stays until it is dismissed or the next notice comes. */
export function warn(text: string): void {
  notice.set({ text, isFailure: true });
}

export function tellFailure(what: string, error: unknown): void {
  const reason = reasonOf(error);
  if (reason !== undefined) warn(`${what} ${reason}`);
}

export function Notices(): VNode {
  const shown = useCell(notice);
  return (
    <div class="notices" aria-live="polite">
      {shown && (
        <p
          class={shown.isFailure ? 'notice bad' : 'notice good'}
          role={shown.isFailure ? 'alert' : undefined}
        >
          <Icon name={shown.isFailure ? 'warning' : 'check'} />
          <span>{shown.text}</span>
          <button class="icon-button" aria-label="Dismiss" onClick={() => notice.set(undefined)}>
            <Icon name="close" />
          </button>
        </p>
      )}
    </div>
  );
}
