// Keeping a ticket from being taken, and letting it go again.
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { useProjectClient, useTicket } from '../live/project-client.js';
import { ask, type Close, Dialog } from '../ui/dialog.js';
import { Folded } from '../ui/folded.js';
import { TextBox } from '../ui/form.js';
import { tell } from '../ui/notices.js';
import { quotedTitle } from './saving.js';

/** Asks for a reason if the ticket has no hold, and for a note if it has. */
export function openHold(ticket: Ticket): void {
  const isRelease = ticket.hold !== undefined;
  void ask((close) => <HoldDialog seen={ticket} isRelease={isRelease} close={close} />);
}

interface HoldDialogProps {
  seen: Ticket;
  isRelease: boolean;
  close: Close;
}

function HoldDialog({ seen, isRelease, close }: HoldDialogProps): VNode {
  const client = useProjectClient();
  const { id, title, hold = '', assignee } = useTicket(seen.id).ticket ?? seen;
  const [text, setText] = useState('');
  const noted = useRef('');

  async function submit(): Promise<void> {
    // The note goes first: an agent may take the ticket the moment that it is free.
    if (isRelease && text.trim() && noted.current !== text) {
      await client.write('messages/send', { ticket: id, text });
      noted.current = text;
    }
    await client.updateTicket(id, { hold: { base: hold, mine: isRelease ? '' : text } });
    tell(isRelease ? `Released ${quotedTitle(seen)}.` : `Put ${quotedTitle(seen)} on hold.`);
    close();
  }

  return (
    <Dialog
      title={isRelease ? 'Release the hold' : 'Put on hold'}
      size="wide"
      isUnsaved={text.trim() !== ''}
      warning={hold !== (seen.hold ?? '') && 'Somebody has changed its hold in the meantime.'}
      close={close}
      onSubmit={submit}
      buttons={
        <button class="button primary sends" disabled={!isRelease && !text.trim()}>
          {isRelease ? 'Release it' : 'Hold it'}
        </button>
      }
    >
      <p class="quoted">{title}</p>
      {hold && <Hold reason={hold} />}
      <TextBox
        label={isRelease ? 'Note for the next attempt, if any' : 'Reason'}
        name={isRelease ? 'text' : 'hold'}
        rows={3}
        value={text}
        onChange={setText}
      />
      {!isRelease && (
        <p class="hint">
          Nobody can take it until it is released.
          {assignee !== undefined && ` ${assignee} is told, but not stopped.`}
        </p>
      )}
    </Dialog>
  );
}

export function Hold({ reason }: { reason: string }): VNode {
  return (
    <div class="hold">
      <b>On hold</b>
      <Folded>
        <p class="verbatim">{reason}</p>
      </Folded>
    </div>
  );
}
