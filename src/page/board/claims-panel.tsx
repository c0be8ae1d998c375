import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Claim, Queued } from '../../client/index.js';
import { someOf } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { route } from '../live/route.js';
import { lockRowsOf, pathRowsOf, pathTreeOf, type TreeRow } from '../model/claim-tree.js';
import { agentsOf, heldBy, type Queues } from '../model/queues.js';
import { searchFor } from '../model/text.js';
import { Icon } from '../ui/icon.js';
import { Agent, TimeLeft } from '../ui/labels.js';
import { LongList } from '../ui/long-list.js';
import { Filter, Nothing, Panel } from '../ui/panel.js';
import { forceRelease } from './release.js';

interface ClaimsPanelProps {
  claims: Claim[];
  queues: Queues;
  isComplete: boolean;
}

export function ClaimsPanel({ claims, queues, isComplete }: ClaimsPanelProps): VNode {
  const { claims: query = '' } = useCell(route);
  const [collapsed, setCollapsed] = useState<ReadonlySet<string>>(new Set());
  const rows = useMemo(() => {
    const matches = searchFor(query);
    const found = claims.filter((claim) => matches(claim.agent, claim.intent, ...heldBy(claim)));
    return [...lockRowsOf(found), ...pathRowsOf(pathTreeOf(found), collapsed)];
  }, [claims, query, collapsed]);
  const toggle = (path: string): void => {
    const next = new Set(collapsed);
    if (!next.delete(path)) next.add(path);
    setCollapsed(next);
  };

  const filter = <Filter label="Filter claims" part="claims" />;
  return (
    <Panel title="Claims" class="panel claims" count={claims.length} tools={filter}>
      {rows.length === 0 ? (
        <Nothing query={query} isComplete={isComplete}>
          Nothing is held.
        </Nothing>
      ) : (
        <LongList label="Held paths and locks" class="tree" rows={rows}>
          {(row) => (
            <li key={row.key} style={{ '--depth': String(row.depth) }}>
              <div class="tree-line">
                <PathLabel row={row} isOpen={!collapsed.has(row.path)} toggle={toggle} />
                {row.claim && <Holding claim={row.claim} path={row.path} />}
              </div>
              <Queue waiting={queues.byClaim.get(row.claim?.id ?? '')?.byName.get(row.path)} />
            </li>
          )}
        </LongList>
      )}
    </Panel>
  );
}

interface PathLabelProps {
  row: TreeRow;
  isOpen: boolean;
  toggle: (path: string) => void;
}

function PathLabel({ row: { kind, path, label, claim }, isOpen, toggle }: PathLabelProps): VNode {
  const title = claim?.intent ? `${path}\n${claim.intent}` : path;
  if (kind !== 'folder') {
    const isFile = /\.[^/]+$/.test(label) || claim?.files.includes(path);
    return (
      <span class="path" title={title}>
        <Icon name={kind === 'lock' ? kind : isFile ? 'file' : 'folder'} />
        <code>{label === '.' ? '. (everything)' : label}</code>
      </span>
    );
  }
  return (
    <button class="path" title={title} aria-expanded={isOpen} onClick={() => toggle(path)}>
      <Icon name="chevron" />
      <code>{label}/</code>
    </button>
  );
}

function Queue({ waiting = [] }: { waiting: Queued[] | undefined }): VNode | null {
  if (waiting.length === 0) return null;
  return <p class="in-line">Queue: {someOf(agentsOf(waiting))}</p>;
}

function Holding({ claim, path }: { claim: Claim; path: string }): VNode {
  const client = useProjectClient();
  return (
    <>
      {claim.mode === 'shared' && <span class="tag">shared</span>}
      <Agent agent={claim.agent} />
      <TimeLeft untilMs={claim.expiresAtMs} />
      {client.canForce && (
        <button
          class="icon-button"
          title="Force a release"
          aria-label={`Force a release of ${path}, held by ${claim.agent}`}
          onClick={() => forceRelease(client, claim.id)}
        >
          <Icon name="unlock" />
        </button>
      )}
    </>
  );
}
