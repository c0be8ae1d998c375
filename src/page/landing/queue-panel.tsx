// The commits on their way to main, and what became of the latest.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isOpen, shortCommit, workerOf } from '../../domain/landings/landing.js';
import type { Blackboard, Landing } from '../../protocol/rows.js';
import { useCell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { type ProjectClient, useProjectClient } from '../live/project-client.js';
import { useList, useNews } from '../live/reading.js';
import { sentence } from '../model/text.js';
import { badgeOfLanding, queueOrder } from '../model/work.js';
import { confirm } from '../ui/confirm.js';
import { ask, Dialog } from '../ui/dialog.js';
import { Icon } from '../ui/icon.js';
import { Age, AgentName, Tag, TicketTitle } from '../ui/labels.js';
import { LongList } from '../ui/long-list.js';
import { tell, tellFailure } from '../ui/notices.js';
import { Panel } from '../ui/panel.js';

const ENDED_READ = 200;

const ENDING = /^landing\.(landed|returned|withdrawn)$/;

/** The blackboard has only the open ones. */
export function useEndedLandings(): Landing[] | undefined {
  const news = useNews(({ kind }) => ENDING.test(kind));
  const input = { open: false, newest: true, limit: ENDED_READ };
  return useList('landings/list', input, (page) => page.landings, news).rows;
}

export function QueuePanel({
  board,
  ended,
}: {
  board: Blackboard;
  ended: Landing[];
}): VNode | null {
  const rows = queueOrder(board.landings, ended);
  const [first] = rows;
  if (!first) return null;
  const worker = workerOf(first, board.claims);
  const tools = (worker !== undefined || isOpen(first)) && (
    <p class="hint">{worker === undefined ? 'Nobody works it' : `Worked by ${worker}`}</p>
  );
  return (
    <Panel title="Landing queue" class="panel landings" count={board.landings.length} tools={tools}>
      <LongList label="Landings" class="landing-rows" rows={rows}>
        {(landing) => <LandingRow key={landing.id} landing={landing} />}
      </LongList>
    </Panel>
  );
}

function LandingRow({ landing }: { landing: Landing }): VNode {
  const client = useProjectClient();
  const { id, agent, branch, commit, subject, landedAs, updatedAtMs } = landing;
  const ticket = useCell(client.feed.state).tickets?.get(landing.ticket ?? '');
  const title = ticket?.title ?? subject ?? branch;
  const isAllowed = useCell(myName) === agent ? client.canWrite : client.canForce;
  return (
    <li class="landing">
      <Tag {...badgeOfLanding(landing)} />
      <p class="landing-title">{ticket ? <TicketTitle ticket={ticket} /> : title}</p>
      <p class="landing-facts">
        <code>
          {branch} {shortCommit(landedAs ?? commit)}
        </code>
        <AgentName agent={agent} />
        <Age sinceMs={updatedAtMs} />
        {isOpen(landing) && isAllowed && (
          <button
            class="icon-button"
            title="Withdraw it from the queue"
            aria-label={`Withdraw from the queue: ${title}`}
            onClick={() => withdraw(client, id)}
          >
            <Icon name="close" />
          </button>
        )}
      </p>
      <Outcome landing={landing} />
    </li>
  );
}

/** Why it came back or waits, with the conflict's files or the check's output. */
export function Outcome({
  landing,
  isUnfolded,
}: {
  landing: Landing;
  isUnfolded?: true;
}): VNode | null {
  const { reason, files = [], output } = landing;
  const [isShown, setIsShown] = useState(isUnfolded === true);
  if (reason === undefined) return null;
  const unnamed = files.filter((file) => !reason.includes(file));
  return (
    <div class="outcome">
      <p>{sentence(reason)}</p>
      {unnamed.length > 0 && <code>{files.join(', ')}</code>}
      {output && (
        <details open={isShown} onToggle={({ currentTarget }) => setIsShown(currentTarget.open)}>
          <summary>The end of the output</summary>
          {isShown && <Output text={output} />}
        </details>
      )}
    </div>
  );
}

/** A terminal's colours, which checks print even into a pipe. */
const COLOURS = /\p{Cc}\[[\d;?]*[a-zA-Z]/gu;

function Output({ text }: { text: string }): VNode {
  return <pre class="output code">{text.replace(COLOURS, '')}</pre>;
}

export function openPause(landing: Landing, title: string): void {
  void ask((close) => (
    <Dialog
      title="Nothing can land"
      size="page"
      closeVerb="Close"
      close={close}
      onSubmit={async () => close()}
    >
      <Outcome landing={{ ...landing, reason: title }} isUnfolded />
      <p class="hint">No author is blamed. The queue goes on by itself once this is mended.</p>
    </Dialog>
  ));
}

function withdraw(client: ProjectClient, id: string): void {
  confirm({
    title: 'Withdraw it from the queue?',
    verb: 'Withdraw landing',
    current: () => client.feed.latest.board?.landings.find((open) => open.id === id),
    gist: () => id,
    text: ({ agent, branch, commit }) => (
      <p>
        <code>{shortCommit(commit)}</code> stays on <code>{branch}</code>, and goes back to {agent}.
      </p>
    ),
    act: () =>
      client.write('landings/withdraw', { landing: id, force: client.canForce || undefined }),
  }).then(
    () => tell('Withdrew it from the queue.'),
    (error: unknown) => tellFailure('It stays in the queue.', error),
  );
}
