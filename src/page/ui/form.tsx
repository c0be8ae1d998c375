// How every form is sent, and how it says why it was refused.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCell } from '../live/cell.js';
import { isOnline, isRefusal } from '../live/project-client.js';
import { reveal } from './focus.js';
import { Icon } from './icon.js';
import { reasonOf } from './notices.js';

/** Is told the `value` of the button that was pressed. What it throws is shown as the reason. */
export type Submit = (choice: string) => Promise<void>;

/** Words a failure as it stands now: an outage may be over. */
type Why = () => string | undefined;

interface Submission {
  isBusy: boolean;
  reason: string | undefined;
  /** For the `form` element. */
  handlers: {
    'aria-busy': boolean;
    onSubmit: (event: SubmitEvent) => void;
    onBeforeInput: (event: Event) => void;
    onClick: (event: MouseEvent) => void;
    onKeyDown: (event: KeyboardEvent) => void;
  };
}

/** Submits a form once at a time, and keeps the reason why the last try failed. */
export function useSubmission(submit: Submit): Submission {
  const [{ isBusy, why }, setState] = useState<{ isBusy: boolean; why?: Why }>({ isBusy: false });
  useCell(isOnline);
  const handlers: Submission['handlers'] = {
    'aria-busy': isBusy,
    onSubmit(event) {
      event.preventDefault();
      if (isBusy) return;
      const form = event.currentTarget as HTMLFormElement;
      setState({ isBusy: true });
      submit(event.submitter?.getAttribute('value') ?? '').then(
        () => setState({ isBusy: false }),
        (error: unknown) => setState({ isBusy: false, why: pointOut(error, form) }),
      );
    },
    // It would be neither sent nor kept.
    onBeforeInput: (event) => isBusy && event.preventDefault(),
    // The second half of a double click has not read the answer to the first.
    onClick(event) {
      const button = event.target instanceof Element && event.target.closest('button');
      if (event.detail > 1 && button && button.type === 'submit') event.preventDefault();
    },
    onKeyDown({ key, ctrlKey, metaKey, currentTarget }) {
      if (key !== 'Enter' || !(ctrlKey || metaKey)) return;
      (currentTarget as HTMLFormElement).querySelector<HTMLElement>('.sends')?.click();
    },
  };
  return { isBusy, reason: why?.(), handlers };
}

/** Goes to the control that a refusal is about, and names it by its label. */
function pointOut(error: unknown, form: HTMLFormElement): Why {
  const field = isRefusal(error, 'invalid') ? String(error.details?.field) : '';
  const control = form.querySelector<HTMLInputElement>(`[name="${CSS.escape(field)}"]`);
  // By the next frame the reason has taken its room.
  requestAnimationFrame(() => reveal(control));
  const label = control?.labels?.[0]?.firstChild?.textContent ?? control?.ariaLabel;
  return () => reasonOf(error)?.replace(`${field}:`, (name) => (label ? `${label}:` : name));
}

export function Reason({ reason }: { reason: string | false | undefined }): VNode | null {
  if (!reason) return null;
  return (
    <p class="reason" role="alert">
      <Icon name="warning" />
      <span>{reason}</span>
    </p>
  );
}

/** Why a read failed. It is tried again when the connection is back. */
export function Failure({ error }: { error: unknown }): VNode {
  const isOutage = isRefusal(error, 'unavailable');
  return <Reason reason={isOutage ? 'This could not be read just now.' : reasonOf(error)} />;
}

interface TextBoxProps {
  label: string;
  /** The input's field that it fills. */
  name?: string;
  rows: number;
  /** The label stands in the box until something is typed. */
  isBare?: boolean;
  value: string;
  onChange: (value: string) => void;
}

export function TextBox({
  label,
  name = 'text',
  rows,
  isBare,
  value,
  onChange,
}: TextBoxProps): VNode {
  const Wrapper = isBare ? 'div' : 'label';
  return (
    <Wrapper class="field">
      {!isBare && label}
      <textarea
        name={name}
        rows={rows}
        aria-label={label}
        placeholder={isBare ? label : undefined}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </Wrapper>
  );
}
