// One change of a ticket, with what each field was and what it became.
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { clip } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import { type Alteration, changeWords, type Step } from '../model/timeline.js';
import { TextDiff } from '../ui/diff.js';
import { Age, AgentName } from '../ui/labels.js';
import { tell, tellFailure } from '../ui/notices.js';

const ITEMS_SHOWN = 20;
const VALUE_CHARACTERS = 2_000;

export function Change({ step, ticket }: { step: Step; ticket: Ticket }): VNode {
  const { change, alterations } = step;
  return (
    <li class="change">
      <p>
        {change.agent !== undefined && <AgentName agent={change.agent} />} {changeWords(change)}{' '}
        <Age sinceMs={change.tsMs} />
      </p>
      {alterations.map((alteration) =>
        alteration.form === 'text' ? (
          <Rewrite {...alteration} ticket={ticket} />
        ) : (
          <p class="alteration">
            {alteration.name}: {valuesOf(alteration)}
          </p>
        ),
      )}
    </li>
  );
}

function valuesOf(alteration: Exclude<Alteration, { form: 'text' }>): ComponentChildren {
  if (alteration.form === 'value') {
    const [before, after] = [alteration.before, alteration.after].map(
      (value) => value && clip(value, VALUE_CHARACTERS),
    );
    return [before ? <del>{before}</del> : 'none', ' → ', after ? <ins>{after}</ins> : 'none'];
  }
  const itemsOf = (items: string[], Mark: 'ins' | 'del', sign: string): ComponentChildren => [
    items.slice(0, ITEMS_SHOWN).map((item) => [
      <Mark>
        {sign} {alteration.form === 'tickets' ? <Title id={item} /> : item}
      </Mark>,
      ' ',
    ]),
    items.length > ITEMS_SHOWN && `and ${items.length - ITEMS_SHOWN} more `,
  ];
  return [itemsOf(alteration.removed, 'del', '−'), itemsOf(alteration.added, 'ins', '+')];
}

/** The history of a removed ticket ends with its title. */
function Title({ id }: { id: string }): VNode {
  const live = useCell(useProjectClient().feed.state).tickets?.get(id);
  const { rows } = useList('history/list', !live && { ticket: id }, (page) => page.changes);
  const last = rows?.at(-1)?.before?.title;
  return <>{live?.title ?? `${typeof last === 'string' ? last : id} (removed)`}</>;
}

interface RewriteProps {
  before: string;
  after: string;
  ticket: Ticket;
}

function Rewrite({ before, after, ticket: { id, body = '' } }: RewriteProps): VNode {
  const client = useProjectClient();
  const [isOpen, setIsOpen] = useState(false);
  const restore = (): void =>
    void client.updateTicket(id, { body: { base: body, mine: before } }).then(
      () => tell('Restored the description. The history keeps the one that it replaced.'),
      (error: unknown) => tellFailure('The description was not restored.', error),
    );
  return (
    <details class="alteration" onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary>Description: see what changed</summary>
      {isOpen && <TextDiff before={before} after={after} />}
      {client.canWrite && before !== '' && before !== body && (
        <button type="button" class="button" onClick={restore}>
          Restore the earlier text
        </button>
      )}
    </details>
  );
}
