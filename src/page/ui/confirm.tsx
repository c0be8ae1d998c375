import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Cancelled, isRefusal } from '../live/project-client.js';
import { differ } from '../model/text.js';
import { ask, type Close, Dialog } from './dialog.js';

interface Confirmation<Subject> {
  title: string;
  verb: string;
  /** What the question is about, as it is now. Nothing, once it has gone. */
  current: () => Subject | undefined;
  /** The part of it that a yes holds for. */
  gist: (subject: Subject) => unknown;
  text: (subject: Subject) => ComponentChildren;
  /** It must have the server refuse with `version_conflict` if the subject is no longer this. */
  act: (subject: Subject) => Promise<unknown>;
}

/**
 * Asks before something that can't be undone, and throws `Cancelled` at a no. The text never changes
 * under a finger, and a yes holds only for what it showed: if that has changed, it asks again.
 */
export async function confirm<Subject>(confirmation: Confirmation<Subject>): Promise<void> {
  const isDone = await ask((close) => <Confirm {...confirmation} close={close} />);
  if (!isDone) throw new Cancelled();
}

function Confirm<Subject>(props: Confirmation<Subject> & { close: Close }): VNode {
  const { title, verb, current, gist, text, act, close } = props;
  const [shown, setShown] = useState(current);

  async function submit(): Promise<void> {
    const subject = current();
    if (shown && subject && !differ(gist(shown), gist(subject))) {
      try {
        await act(subject);
        return close(true);
      } catch (error) {
        if (!isRefusal(error, 'version_conflict')) throw error;
      }
    }
    const changed = current();
    setShown(changed);
    if (changed)
      throw new Error('this has changed, so nothing was done. Read it again, and decide');
  }

  return (
    <Dialog
      title={title}
      close={close}
      onSubmit={submit}
      warning={!shown && 'It has gone in the meantime, so nothing was done.'}
      buttons={shown && <button class="button danger">{verb}</button>}
    >
      {shown && text(shown)}
    </Dialog>
  );
}
