import { type ComponentChildren, createContext, Fragment, type VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { Cell, useCell } from '../live/cell.js';
import { markFocus } from './focus.js';
import { Reason, type Submit, useSubmission } from './form.js';
import { dismissTop, useLayer } from './layers.js';
import { noticeHosts, Notices, warn } from './notices.js';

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

/** Does something that ends the dialog around it, after a question if text would be lost. */
export const LeaveContext = createContext((go: () => void): void => go());

interface DialogProps {
  title: string;
  size?: 'wide' | 'page' | 'full';
  /** It holds text that would be lost with it. */
  isUnsaved?: boolean;
  isRouted?: boolean;
  /** What has happened on the board since it was opened. */
  warning?: string | false | undefined;
  /** Stays in view while the rest scrolls. */
  pinned?: ComponentChildren;
  closeVerb?: string;
  close: () => void;
  onSubmit: Submit;
  buttons?: ComponentChildren;
  children: ComponentChildren;
}

/**
 * A modal form. It stays open, with all that was typed, until it is submitted or that is given up.
 * Only its body scrolls, so a refusal is always in view, above the button that was pressed.
 */
export function Dialog(props: DialogProps): VNode {
  const { title, size, isUnsaved, isRouted, warning, closeVerb = 'Cancel', close } = props;
  const id = useId();
  const element = useRef<HTMLDialogElement>(null);
  const { isBusy, reason, handlers } = useSubmission(props.onSubmit);

  const leave = (go: () => void): void => {
    if (!isUnsaved) return go();
    void askToDiscard().then((isGivenUp) => isGivenUp && go());
  };
  const dismiss = (): void => {
    if (isBusy) warn('It had already been sent, so it may still happen.');
    leave(() => close());
  };
  useLayer({ dismiss, isUnsaved, isRouted });

  useLayoutEffect(() => {
    const [dialog, restoreFocus] = [element.current, markFocus()];
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('[tabindex="0"], input, textarea, button')?.focus();
    noticeHosts.set([...noticeHosts.value, id]);
    return () => {
      noticeHosts.set(noticeHosts.value.filter((host) => host !== id));
      dialog?.close();
      // Once the rest is drawn: what opened it may be about to go, or to send the focus elsewhere.
      const unmoved = [document.activeElement, document.body];
      queueMicrotask(() => unmoved.includes(document.activeElement) && restoreFocus());
    };
  }, []);

  // Android's Back closes a dialog natively, and that can't always be prevented.
  const reopen = (): void => {
    if (!element.current?.isConnected) return;
    element.current.showModal();
    dismissTop();
  };

  return (
    <dialog ref={element} class={size} aria-labelledby={id} onClose={reopen}>
      <form {...handlers}>
        <h2 id={id} tabIndex={-1}>
          {title}
        </h2>
        {/* The largest is for reading, so the keys that scroll work at once. */}
        <div class="dialog-body" tabIndex={size === 'full' ? 0 : undefined}>
          <LeaveContext value={leave}>{props.children}</LeaveContext>
        </div>
        <footer>
          <Reason reason={warning !== reason && warning} />
          <Reason reason={reason} />
          {props.pinned}
          <div class="buttons">
            <button type="button" class="button" onClick={dismiss}>
              {closeVerb}
            </button>
            {props.buttons}
          </div>
        </footer>
      </form>
      <Notices host={id} />
    </dialog>
  );
}

export function askToDiscard(what = 'It has not been saved.'): Promise<true | undefined> {
  return ask((close) => (
    <Dialog
      title="Discard what you wrote?"
      closeVerb="Keep writing"
      close={close}
      onSubmit={async () => close(true)}
      buttons={<button class="button danger">Discard</button>}
    >
      <p>{what}</p>
    </Dialog>
  ));
}

/** Leaves out what is empty. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
