import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Signal } from '../../client/index.js';
import { summaryOf } from '../../protocol/signals.js';
import { someOf } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { route } from '../live/route.js';
import { SIGNALS_KEPT } from '../model/signal-log.js';
import { figure, searchFor, timeOfDay } from '../model/text.js';
import { Icon, type IconName } from '../ui/icon.js';
import { AgentLink } from '../ui/labels.js';
import { LongList, memo } from '../ui/long-list.js';
import { Filter, Nothing, Panel } from '../ui/panel.js';

const ICONS = new Map<string, IconName>([
  ['peer', 'person'],
  ['claim', 'lock'],
  ['wait', 'queue'],
  ['review', 'review'],
  ['handover', 'handover'],
  ['ticket', 'board'],
  ['message', 'message'],
  ['landing', 'landed'],
]);

interface SignalsPanelProps {
  signals: readonly Signal[];
  hasGap: boolean;
  isComplete: boolean;
}

export function SignalsPanel({ signals, hasGap, isComplete }: SignalsPanelProps): VNode {
  const { signals: query = '' } = useCell(route);
  const rows = useMemo(() => {
    const matches = searchFor(query);
    return signals
      .filter(({ kind, agent, summary, note, to = [] }) =>
        matches(kind, agent, summary, note, ...to),
      )
      .reverse();
  }, [signals, query]);

  const filter = <Filter label="Filter signals" part="signals" />;
  return (
    <Panel title="Signals" class="panel signals" tools={filter}>
      {rows.length === 0 ? (
        <Nothing query={query} isComplete={isComplete}>
          News appears here as it happens.
        </Nothing>
      ) : (
        <LongList label="Signals, newest first" class="signal-rows" rows={rows}>
          {(signal) => <SignalLine key={signal.cursor} signal={signal} isWhole={query !== ''} />}
        </LongList>
      )}
      {signals.length >= SIGNALS_KEPT && (
        <p class="gap">
          The list is cut: only the newest {figure(SIGNALS_KEPT)} are shown and searched.
        </p>
      )}
      {hasGap && signals.length < SIGNALS_KEPT && (
        <p class="gap">Earlier signals are gone. Tickets and conversations keep their history.</p>
      )}
    </Panel>
  );
}

const SignalLine = memo(({ signal, isWhole }: { signal: Signal; isWhole: boolean }) => {
  const { kind, agent, to = [], summary, tsMs } = signal;
  // What a filter has found may lie past the summary.
  const note = isWhole ? signal.note : undefined;
  const [noun = ''] = kind.split('.');
  const isInNote = note !== undefined && summaryOf(note) === summary;
  return (
    <li class="signal" data-noun={noun}>
      <Icon name={ICONS.get(noun) ?? 'pulse'} />
      <div>
        <p class="signal-head">
          <span>
            {agent !== undefined && <AgentLink agent={agent} />}{' '}
            <span class="signal-kind">{kind}</span>
          </span>
          <time class="time">{timeOfDay(tsMs)}</time>
        </p>
        {!isInNote && <p class="summary">{summary}</p>}
        {note !== undefined && <p class="summary">{note}</p>}
        {to.length > 0 && <p class="hint">for {someOf(to)}</p>}
      </div>
    </li>
  );
});
