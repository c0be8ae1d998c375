import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { unique } from '../../common/collections.js';
import { invalid } from '../../protocol/errors.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { isRefusal, useProjectClient, useTicket } from '../live/project-client.js';
import { COLUMN_NAMES, STATUSES } from '../model/columns.js';
import { sentence } from '../model/text.js';
import {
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
  settled,
} from '../model/ticket-draft.js';
import { ask, type Close, Dialog } from '../ui/dialog.js';
import { reveal } from '../ui/focus.js';
import { tell } from '../ui/notices.js';
import { BothTexts } from './both-texts.js';
import { DependencyPicker } from './dependency-picker.js';
import { saveTicket } from './saving.js';

/** Without a ticket, it makes one. */
export function openEditor(ticket?: Ticket): void {
  void ask((close) => <Editor id={ticket?.id} close={close} />);
}

interface Binding {
  name: string;
  value: string;
  onInput: (event: { currentTarget: { value: string } }) => void;
}

function Editor({ id, close }: { id: string | undefined; close: Close }): VNode {
  const client = useProjectClient();
  const { ticket, isRemoved, tickets } = useTicket(id);
  const [edits, setEdits] = useState<Edits>({});
  const [query, setQuery] = useState('');
  const clashList = useRef<HTMLDivElement>(null);
  const [live, draft] = [draftOf(ticket), draftOf(ticket, edits)];
  const clashes = clashesOf(edits, live);
  const isNew = !ticket || isRemoved;

  const bind = (field: Exclude<Field, 'dependsOn'>): Binding => ({
    name: field,
    value: draft[field],
    onInput: ({ currentTarget: { value } }) => setEdits((last) => edited(last, live, field, value)),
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

  async function create(whole: Draft): Promise<void> {
    const { assignee, body, fields, dependsOn, ...rest } = inputOf(whole);
    const made = await client.write('tickets/create', {
      ...rest,
      person: true,
      assignee: assignee ?? undefined,
      body: body || undefined,
      dependsOn: dependsOn.filter((other) => tickets.has(other)),
      fields: whole.labels.trim() ? fields : undefined,
    });
    client.feed.show(made.ticket);
    tell(`Made ticket ${made.ticket.id}.`);
  }

  async function save(): Promise<void> {
    const all = withTypedDependency();
    try {
      if (isNew) await create(draftOf(ticket, all));
      else if (Object.keys(all).length > 0) await saveTicket(client, ticket.id, all);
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
              {...{ field, live, draft, tickets }}
              keep={(value) => setEdits((last) => settled(last, live, field, value))}
            />
          ))}
        </div>
      )}
      <div class="field-row">
        <label class="field">
          Status
          <select {...bind('status')}>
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
          <input placeholder="Nobody" autocapitalize="off" {...bind('assignee')} />
        </label>
        <label class="field">
          Labels
          <input placeholder="ui, bug" autocapitalize="off" {...bind('labels')} />
        </label>
      </div>
      <label class="field">
        Paths, one a line
        <textarea class="code" rows={2} spellcheck={false} {...bind('paths')} />
      </label>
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
