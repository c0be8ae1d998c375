import type { VNode } from 'preact';
import { reaches } from '../../protocol/names.js';
import type { BoardMessage, Handover } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { useList, useNews } from '../live/reading.js';
import { goTo } from '../live/route.js';
import { handoverWords } from '../model/timeline.js';
import { Dialog } from '../ui/dialog.js';
import { Failure } from '../ui/form.js';
import { Age } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { ComposerBox, ComposerButtons, type Entry, Thread, useComposer } from './thread.js';

/** All that an agent wrote or was told, from the store, whether or not it is still there. */
export function Conversation({ agent }: { agent: string }): VNode {
  const client = useProjectClient();
  const { tickets } = useCell(client.feed.state);
  const concerns = ({ agent: from, to = [] }: { agent?: string; to?: string[] }): boolean =>
    from === agent || to.some((name) => reaches(name, agent));
  const messages = useList(
    'messages/list',
    { with: agent },
    (page) => page.messages,
    useNews((signal) => signal.kind.startsWith('message.') && concerns(signal)),
  );
  const handovers = useList(
    'handovers/list',
    {},
    (page) => page.handovers.filter((it) => it.agent === agent || it.takenBy === agent),
    useNews(({ kind }) => kind.startsWith('handover.')),
  );
  const composer = useComposer(messages.rows, { to: [agent] }, '');

  const addressOf = ({ to, ticket: id, replyTo }: BoardMessage): string => {
    const ticket = tickets?.get(id ?? '');
    if (id !== undefined) return ` on ${ticket ? nameOf(ticket) : 'a removed ticket'}`;
    return replyTo === undefined ? ` → ${someOf(to) || 'anyone'}` : '';
  };
  return (
    <Dialog
      title={`Conversation with ${agent}`}
      size="page"
      isRouted
      closeVerb="Close"
      isUnsaved={composer.text.trim() !== ''}
      close={() => goTo({ agent: undefined })}
      onSubmit={composer.send}
      pinned={client.canWrite && <ComposerBox label="Your message" composer={composer} />}
      buttons={client.canWrite && <ComposerButtons verb="Send" composer={composer} />}
    >
      {messages.rows?.length === 0 && (
        <p class="hint">No messages yet. What is sent waits in the agent’s inbox.</p>
      )}
      <Thread
        label="Messages"
        followsEnd
        messages={messages.rows ?? []}
        others={handovers.rows?.map(entryOf) ?? []}
        {...{ composer, addressOf }}
      />
      <Failure error={messages.error ?? handovers.error} />
    </Dialog>
  );
}

function entryOf(handover: Handover): Entry {
  const { id, note, createdAtMs } = handover;
  const draw = (): VNode => (
    <li key={id} class="comment">
      <p>
        Handover: {handoverWords(handover)} <Age sinceMs={createdAtMs} />
      </p>
      <Markdown text={note} />
    </li>
  );
  return { id, tsMs: createdAtMs ?? 0, draw };
}
