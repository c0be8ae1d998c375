import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Signal } from '../../client/index.js';
import { someOf } from '../../protocol/text.js';
import { searchFor } from '../model/text.js';
import { Icon, type IconName } from '../ui/icon.js';
import { AgentName } from '../ui/labels.js';
import { LongList, memo } from '../ui/long-list.js';
import { Filter, Nothing, Panel } from '../ui/panel.js';

const ICONS = new Map<string, IconName>([
  ['peer', 'person'],
  ['claim', 'lock'],
  ['wait', 'queue'],
  ['review', 'review'],
  ['handover', 'handover'],
  ['ticket', 'board'],
]);

const TIME_OF_DAY = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

interface SignalsPanelProps {
  signals: readonly Signal[];
  gap: string | undefined;
  isComplete: boolean;
}

export function SignalsPanel({ signals, gap, isComplete }: SignalsPanelProps): VNode {
  const [query, setQuery] = useState('');
  const rows = useMemo(() => {
    const matches = searchFor(query);
    return signals
      .filter(({ kind, agent, summary, to = [] }) => matches(kind, agent, summary, ...to))
      .reverse();
  }, [signals, query]);

  const filter = <Filter label="Filter signals" value={query} onChange={setQuery} />;
  return (
    <Panel title="Signals" class="panel signals" tools={filter}>
      {rows.length === 0 ? (
        <Nothing query={query} isComplete={isComplete}>
          News appears here as it happens.
        </Nothing>
      ) : (
        <LongList label="Signals, newest first" class="signal-rows" rows={rows}>
          {(signal) => <SignalLine key={signal.cursor} signal={signal} />}
        </LongList>
      )}
      {gap !== undefined && <p class="gap">Earlier signals may be missing: {gap}.</p>}
    </Panel>
  );
}

const SignalLine = memo(
  ({ signal: { kind, agent, to = [], summary, tsMs } }: { signal: Signal }) => {
    const [noun = ''] = kind.split('.');
    return (
      <li class="signal" data-noun={noun}>
        <Icon name={ICONS.get(noun) ?? 'pulse'} />
        <div>
          <p class="signal-head">
            {agent !== undefined && <AgentName agent={agent} />}
            <span class="signal-kind">{kind}</span>
            <time class="time">{TIME_OF_DAY.format(tsMs)}</time>
          </p>
          <p class="summary">{summary}</p>
          {to.length > 0 && <p class="hint">for {someOf(to)}</p>}
        </div>
      </li>
    );
  },
);
