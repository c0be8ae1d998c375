// The browser's notifications of new cards in "Needs you".
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { clip } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { notifying } from '../live/preferences.js';
import { keyOf, type Need } from '../model/needs.js';
import { Icon } from '../ui/icon.js';
import { tell, warn } from '../ui/notices.js';

const IS_POSSIBLE = isSecureContext && 'Notification' in window;

function isOn(): boolean {
  return IS_POSSIBLE && notifying.value !== undefined && Notification.permission === 'granted';
}

/** What was there at the start is no news, and nor is what the person is looking at. */
export function useNotifications(project: string, needs: Need[], isWhole: boolean): void {
  const known = useRef<Set<string>>(null);
  useLayoutEffect(() => {
    if (!isWhole) return;
    const [first, ...others] = needs.filter((need) => known.current?.has(keyOf(need)) === false);
    known.current = new Set(needs.map(keyOf));
    if (!first || !isOn() || document.hasFocus()) return;
    const more = others.length > 0 ? `\nand ${others.length} more` : '';
    const body = `${clip(first.title, 200)}\n${first.detail}${more}`;
    // By its tag, a notification is shown once however many tabs are open.
    show(`${project} needs you`, { body, tag: `${project} ${keyOf(first)}` });
  }, [needs, isWhole]);
}

function show(title: string, options: NotificationOptions): void {
  try {
    new Notification(title, options).onclick = () => focus();
  } catch {
    notifying.set(undefined);
    warn('This browser shows no notifications from a page.');
  }
}

export function NotifyButton(): VNode {
  useCell(notifying);
  async function toggle(): Promise<void> {
    if (isOn()) return notifying.set(undefined);
    if (!IS_POSSIBLE)
      return warn('Notifications need HTTPS or localhost, and a browser that has them.');
    if ((await Notification.requestPermission()) !== 'granted') {
      return warn(
        'The browser blocks notifications from this page. Allow them in its site settings.',
      );
    }
    notifying.set('on');
    tell('You will be notified of new cards while this tab is in the background.');
  }
  return (
    <button class="button quiet" aria-pressed={isOn()} onClick={() => void toggle()}>
      <Icon name="bell" />
      Notify me
    </button>
  );
}
