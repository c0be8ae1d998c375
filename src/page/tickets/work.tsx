// A ticket's work in git: where it lies, its way through the queue, and each time it came back.
import type { VNode } from 'preact';
import { isOpen, shortCommit } from '../../domain/landings/landing.js';
import type { Attempt, Landing, Ticket } from '../../protocol/rows.js';
import { Outcome } from '../landing/queue-panel.js';
import { useList, useNews } from '../live/reading.js';
import { badgeOfWork, WHY_BACK } from '../model/work.js';
import { Facts } from '../ui/dialog.js';
import { Failure } from '../ui/form.js';
import { Age, AgentName, Running, Tag } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';

export function Work({ ticket }: { ticket: Ticket }): VNode {
  const { id, status, work, startedAtMs, attempts = [] } = ticket;
  const news = useNews(({ kind }) => kind.startsWith('landing.'));
  const input = (work !== undefined || attempts.length > 0) && { ticket: id };
  const { rows: landings = [], error } = useList('landings/list', input, (it) => it.landings, news);
  const open = landings.find(isOpen);
  const badge = (open || status === 'done' || work?.landedAs) && badgeOfWork(ticket, open);
  const listed = (files: string[] = []): VNode | false =>
    files.length > 0 && <code>{files.join(', ')}</code>;
  return (
    <>
      <Facts
        facts={{
          Running: status === 'doing' && startedAtMs && <Running sinceMs={startedAtMs} />,
          Branch: work && <code>{work.branch}</code>,
          Commit: work && (work.commit ? <code>{work.commit}</code> : 'Nothing is committed yet'),
          Uncommitted: listed(work?.uncommitted),
          Conflicts: listed(work?.conflicts),
          Worktree: work?.folder && !work.landedAs && <code>{work.folder}</code>,
          Landing: badge && (
            <div>
              <Tag {...badge} />
              {open && <Outcome landing={open} />}
            </div>
          ),
        }}
      />
      {attempts.length > 0 && (
        <div class="activity">
          <h3>Attempts that came back</h3>
          <ul class="thread" aria-label="Attempts">
            {attempts.map((attempt) => (
              <AttemptRow
                key={attempt.tsMs}
                attempt={attempt}
                landing={landings.find((it) => it.id === attempt.landing)}
              />
            ))}
          </ul>
        </div>
      )}
      <Failure error={error} />
    </>
  );
}

function AttemptRow({ attempt, landing }: { attempt: Attempt; landing?: Landing }): VNode {
  const { agent, cause, reason, work, tsMs } = attempt;
  return (
    <li class="comment">
      <p>
        <Tag words={WHY_BACK[cause]} tone="bad" /> <AgentName agent={agent} />{' '}
        {work?.commit && <code class="hint">{shortCommit(work.commit)}</code>}
        <Age sinceMs={tsMs} />
      </p>
      {landing?.reason === reason ? <Outcome landing={landing} /> : <Markdown text={reason} />}
    </li>
  );
}
