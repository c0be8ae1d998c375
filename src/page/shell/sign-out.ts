// Signing out covers all tabs, and leaves nothing of the person to whoever signs in next.
import { unsentAnswers } from '../board/answers.js';
import { Cell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { SERVER_URL } from '../live/route.js';
import { signOut } from '../live/session.js';
import { askToDiscard } from '../ui/dialog.js';
import { hasUnsavedText } from '../ui/layers.js';

/** A tab can't list the others, so it listens for them this long. */
const OTHER_TABS_MS = 200;

/** The server ends the other tabs' sockets too, but only its own, and they may be on another. */
const tabs = new BroadcastChannel(`boardcast.sign-out ${SERVER_URL}`);

/** Counts the times that another tab has signed out. */
export const signOutsElsewhere = new Cell(0);

let isOtherTabWriting = false;

tabs.onmessage = ({ data }: MessageEvent<'leaving' | 'writing' | 'left'>) => {
  if (data === 'leaving' && isWriting()) tabs.postMessage('writing');
  if (data === 'writing') isOtherTabWriting = true;
  if (data !== 'left') return;
  unsentAnswers.set([]);
  signOutsElsewhere.set(signOutsElsewhere.value + 1);
};

/** Resolves with whether the person went through with it. */
export async function askAndSignOut(): Promise<boolean> {
  isOtherTabWriting = false;
  tabs.postMessage('leaving');
  await new Promise((resolve) => setTimeout(resolve, OTHER_TABS_MS));
  if (isWriting() || isOtherTabWriting) {
    const where = isWriting() ? 'on this page' : 'in another tab';
    if (!(await askToDiscard(`Signing out clears the unsent text ${where}.`))) return false;
  }
  await signOut();
  unsentAnswers.set([]);
  myName.set(undefined);
  tabs.postMessage('left');
  return true;
}

function isWriting(): boolean {
  return hasUnsavedText.value || unsentAnswers.value.length > 0;
}
