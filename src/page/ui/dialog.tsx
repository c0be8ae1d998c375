import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Cell, useCell } from '../live/cell.js';
import { Icon } from './icon.js';
import { reasonOf } from './notices.js';

export type Close<Answer = true> = (answer?: Answer) => void;

interface Opened {
  key: number;
  content: VNode;
  close: () => void;
}

const stack = new Cell<Opened[]>([]);
let lastKey = 0;

/** Opens a dialog above any others. Resolves with its answer, or nothing if it is dismissed. */
export function ask<Answer = true>(
  draw: (close: Close<Answer>) => VNode,
): Promise<Answer | undefined> {
  return new Promise((resolve) => {
    const key = ++lastKey;
    const close: Close<Answer> = (answer) => {
      stack.set(stack.value.filter((opened) => opened.key !== key));
      resolve(answer);
    };
    stack.set([...stack.value, { key, content: draw(close), close }]);
  });
}

/** Shows the open dialogs. They end with it, so none outlives the project that it was about. */
export function Dialogs(): VNode {
  useLayoutEffect(() => () => stack.value.forEach(({ close }) => close()), []);
  const opened = useCell(stack);
  return (
    <>
      {opened.map(({ key, content }) => (
        <Fragment key={key}>{content}</Fragment>
      ))}
    </>
  );
}

interface DialogProps {
  title: string;
  isWide?: boolean;
  close: () => void;
  /** Is told the `value` of the button that was pressed. What it throws is shown as the reason. */
  onSubmit: (choice: string) => Promise<void>;
  buttons: ComponentChildren;
  children: ComponentChildren;
}

/** A modal form. It stays open, with all that was typed, until its submission succeeds. */
export function Dialog({ title, isWide, close, onSubmit, buttons, children }: DialogProps): VNode {
  const id = useId();
  const element = useRef<HTMLDialogElement>(null);
  const { isBusy, reason, submit } = useSubmission(onSubmit);

  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    // Closing it before it is removed is what gives the focus back.
    return () => dialog?.close();
  }, []);

  return (
    <dialog ref={element} class={isWide ? 'wide' : ''} aria-labelledby={id} onClose={() => close()}>
      <form onSubmit={submit} aria-busy={isBusy}>
        <h2 id={id}>{title}</h2>
        <div class="dialog-body">{children}</div>
        <Reason reason={reason} />
        <footer>
          <button type="button" class="button" onClick={() => close()}>
            Cancel
          </button>
          {buttons}
        </footer>
      </form>
    </dialog>
  );
}

export function Reason({ reason }: { reason: string | undefined }): VNode | null {
  if (reason === undefined) return null;
  return (
    <p class="reason" role="alert">
      <Icon name="warning" />
      <span>{reason}</span>
    </p>
  );
}

interface Submission {
  isBusy: boolean;
  reason: string | undefined;
  submit: (event: SubmitEvent) => void;
}

/** Submits a form once at a time, and keeps the reason why the last try failed. */
export function useSubmission(onSubmit: DialogProps['onSubmit']): Submission {
  const [state, setState] = useState<Omit<Submission, 'submit'>>({
    isBusy: false,
    reason: undefined,
  });
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (state.isBusy) return;
    setState({ isBusy: true, reason: undefined });
    onSubmit(event.submitter?.getAttribute('value') ?? '').then(
      () => setState({ isBusy: false, reason: undefined }),
      (error: unknown) => setState({ isBusy: false, reason: reasonOf(error) }),
    );
  };
  return { ...state, submit };
}

interface Confirmation {
  title: string;
  text: ComponentChildren;
  verb: string;
  act: () => Promise<unknown>;
}

/** Asks before something that can't be undone. Resolves with whether it was done. */
export async function confirm({ title, text, verb, act }: Confirmation): Promise<boolean> {
  const answer = await ask((close) => (
    <Dialog
      title={title}
      close={close}
      onSubmit={() => act().then(() => close(true))}
      buttons={<button class="button danger">{verb}</button>}
    >
      {text}
    </Dialog>
  ));
  return answer === true;
}
