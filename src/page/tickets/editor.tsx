import type { VNode } from 'preact';
import { useId, useMemo, useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { unique } from '../../common/collections.js';
import { invalid } from '../../protocol/errors.js';
import type { Status } from '../../protocol/rows.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { useCell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { isRefusal, useProjectClient, useTicket } from '../live/project-client.js';
import { COLUMN_NAMES, STATUSES } from '../model/columns.js';
import { sentence } from '../model/text.js';
import {
  assigneeAfterMove,
  Clash,
  clashesOf,
  clashWords,
  type Draft,
  draftOf,
  edited,
  type Edits,
  type Field,
  inFormWords,
  inputOf,
  offersFor,
  rebased,
  settled,
} from '../model/ticket-draft.js';
import { useSteadyCaret } from '../ui/caret.js';
import { ask, type Close, Dialog } from '../ui/dialog.js';
import { reveal } from '../ui/focus.js';
import { tell, warnOfUnknown } from '../ui/notices.js';
import { BothTexts } from './both-texts.js';
import { DependencyPicker } from './dependency-picker.js';
import { saveTicket } from './saving.js';

const AGENTS_OFFERED = 200;

/** Without a ticket, it makes one, and resolves with that. */
export function openEditor(ticket?: Ticket): Promise<Ticket | undefined> {
  return ask<Ticket>((close) => <Editor id={ticket?.id} close={close} />);
}

interface Binding {
  name: string;
  value: string;
  onInput: (event: { currentTarget: { value: string } }) => void;
}

function Editor({ id, close }: { id: string | undefined; close: Close<Ticket> }): VNode {
  const client = useProjectClient();
  const { ticket, isRemoved, tickets } = useTicket(id);
  const { board } = useCell(client.feed.state);
  const me = useCell(myName);
  const [typed, setTyped] = useState<Edits>({});
  const [query, setQuery] = useState('');
  const clashList = useRef<HTMLDivElement>(null);
  const agentsId = useId();
  const live = draftOf(ticket);
  const edits = useMemo(() => rebased(typed, live), [typed, ticket]);
  const draft = draftOf(ticket, edits);
  const setEdits = (change: (last: Edits) => Edits): void =>
    setTyped((last) => change(rebased(last, live)));
  useSteadyCaret();
  const clashes = clashesOf(edits, live);
  const isNew = !ticket || isRemoved;

  const bind = (field: Exclude<Field, 'dependsOn'>): Binding => ({
    name: field,
    value: draft[field],
    onInput: ({ currentTarget: { value } }) => setEdits((last) => edited(last, live, field, value)),
  });

  const move = (status: Status): void =>
    setEdits((last) => {
      const isTyped = draft.assignee !== assigneeAfterMove(live, draft.status, me);
      const assignee = isTyped ? draft.assignee : assigneeAfterMove(live, status, me);
      return edited(edited(last, live, 'status', status), live, 'assignee', assignee);
    });

  function withTypedDependency(): Edits {
    if (query.trim() === '') return edits;
    const { exact } = offersFor(query, [...tickets.values()]);
    if (exact) return edited(edits, live, 'dependsOn', unique([...draft.dependsOn, exact.id]));
    throw invalid(
      'dependsOn',
      `“${query.trim()}” names no one ticket. Choose one, or clear the box`,
    );
  }

  async function create(whole: Draft): Promise<Ticket> {
    const { assignee, hold, body, fields, dependsOn, ...rest } = inputOf(whole);
    const made = await client.write('tickets/create', {
      ...rest,
      person: true,
      assignee: assignee ?? undefined,
      hold: hold ?? undefined,
      body: body || undefined,
      dependsOn: dependsOn.filter((other) => tickets.has(other)),
      fields: whole.labels.trim() ? fields : undefined,
    });
    client.feed.show(made.ticket);
    tell(`Made ticket ${made.ticket.id}.`);
    warnOfUnknown(made.unknownNames);
    return made.ticket;
  }

  async function update({ id: ticketId }: Ticket, all: Edits): Promise<void> {
    // With a move it is sent even if untouched, or the server would choose one.
    const shown = all.status && { assignee: { base: live.assignee, mine: live.assignee } };
    const { unknownNames } = await saveTicket(client, ticketId, { ...shown, ...all });
    if (all.assignee) warnOfUnknown(unknownNames);
  }

  async function save(): Promise<void> {
    const all = withTypedDependency();
    try {
      if (isNew) return close(await create(draftOf(ticket, all)));
      if (Object.keys(all).length > 0) await update(ticket, all);
      close();
    } catch (error) {
      if (isRefusal(error, 'invalid')) throw inFormWords(error, draft, tickets);
      if (!(error instanceof Clash)) throw error;
      // The warning says it, for just as long as it is true.
      requestAnimationFrame(() => reveal(clashList.current));
    }
  }

  return (
    <Dialog
      title={ticket ? `Edit ${nameOf(ticket)}` : 'New ticket'}
      size="wide"
      isUnsaved={Object.keys(edits).length > 0 || query.trim() !== ''}
      warning={
        isRemoved
          ? 'Somebody has removed this ticket. You can make it anew.'
          : clashes.length > 0 && `${sentence(clashWords(clashes))} Choose what to keep, then save.`
      }
      close={close}
      onSubmit={save}
      buttons={<button class="button primary sends">{isNew ? 'Create ticket' : 'Save'}</button>}
    >
      <label class="field">
        Title
        <input required {...bind('title')} />
      </label>
      <label class="field">
        Description, in Markdown
        <textarea rows={5} {...bind('body')} />
      </label>
      {clashes.length > 0 && !isRemoved && (
        <div ref={clashList} class="clashes" tabIndex={-1}>
          {clashes.map((field) => (
            <BothTexts
              key={field}
              {...{ field, live, draft }}
              base={edits.body?.base ?? ''}
              keep={(value) => setEdits((last) => settled(last, live, field, value))}
            />
          ))}
        </div>
      )}
      <div class="field-row">
        <label class="field">
          Status
          <select
            {...bind('status')}
            onInput={({ currentTarget }) => move(currentTarget.value as Status)}
          >
            {STATUSES.map((status) => (
              <option value={status}>{COLUMN_NAMES[status]}</option>
            ))}
          </select>
        </label>
        <label class="field">
          Priority (low is urgent)
          <input type="number" step="any" required {...bind('priority')} />
        </label>
        <label class="field">
          Assignee
          <input
            placeholder={isNew && draft.status === 'doing' ? 'You' : 'Nobody'}
            autocapitalize="off"
            list={agentsId}
            {...bind('assignee')}
          />
        </label>
        <datalist id={agentsId}>
          {unique(board?.peers.slice(0, AGENTS_OFFERED).map(({ agent }) => agent) ?? []).map(
            (agent) => (
              <option key={agent} value={agent} />
            ),
          )}
        </datalist>
      </div>
      <div class="field-row">
        <label class="field">
          Labels, one a line
          <textarea rows={2} autocapitalize="off" {...bind('labels')} />
        </label>
        <label class="field">
          Paths, one a line
          <textarea class="code" rows={2} spellcheck={false} {...bind('paths')} />
        </label>
      </div>
      <DependencyPicker
        tickets={tickets}
        own={id}
        ids={draft.dependsOn}
        onChange={(ids) => setEdits((last) => edited(last, live, 'dependsOn', ids))}
        query={query}
        onQuery={setQuery}
      />
    </Dialog>
  );
}
