// The small labels that rows and cards share.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { nameOf } from '../../domain/tickets/ticket.js';
import { splitAgent } from '../../protocol/names.js';
import type { Ticket } from '../../protocol/rows.js';
import { useCell } from '../live/cell.js';
import { follow, linkTo } from '../live/route.js';
import { serverNow } from '../live/session.js';
import { age, moment, timeLeft } from '../model/text.js';
import type { Badge } from '../model/work.js';

/** An agent's initial, on a colour that follows from its name. */
export function Avatar({ agent }: { agent: string }): VNode {
  let hash = 7;
  for (const letter of agent) hash = Math.imul(hash ^ (letter.codePointAt(0) ?? 0), 2654435761);
  const [initial] = agent;
  const style = { '--hue': String((hash >>> 8) % 360) };
  return <span class="avatar" style={style} data-initial={initial} aria-hidden="true" />;
}

export function AgentName({ agent }: { agent: string }): VNode {
  const { client, address } = splitAgent(agent);
  return (
    <span class="agent-name" title={agent}>
      {client}
      {address !== undefined && <span class="address">@{address}</span>}
    </span>
  );
}

/** Opens the conversation with it. */
export function AgentLink({ agent }: { agent: string }): VNode {
  return (
    <a class="agent-link" href={linkTo({ agent })} onClick={follow({ agent })}>
      <AgentName agent={agent} />
    </a>
  );
}

export function Agent({ agent }: { agent: string }): VNode {
  return (
    <span class="agent">
      <Avatar agent={agent} />
      <AgentName agent={agent} />
    </span>
  );
}

export function TimeLeft({ untilMs }: { untilMs: number }): VNode {
  const words = timeLeft(untilMs - useCell(serverNow));
  return (
    <span class="time" title="Time left on the lease">
      {words}
    </span>
  );
}

export function Running({ sinceMs }: { sinceMs: number }): VNode {
  return (
    <span class="time" title="How long it has run">
      {timeLeft(Math.max(useCell(serverNow) - sinceMs, 1))}
    </span>
  );
}

export function Tag({ words, tone }: Badge): VNode {
  return <span class={`tag ${tone}`}>{words}</span>;
}

/** Opens the ticket. */
export function TicketTitle({ ticket }: { ticket: Ticket }): VNode {
  const there = { ticket: nameOf(ticket) };
  return (
    <a class="title-link" href={linkTo(there)} onClick={follow(there)}>
      {ticket.title}
    </a>
  );
}

export function Age({ sinceMs }: { sinceMs: number | undefined }): VNode | null {
  const nowMs = useCell(serverNow);
  const exactly = useMemo(() => moment(sinceMs ?? 0), [sinceMs]);
  if (sinceMs === undefined) return null;
  return (
    <time class="time" title={exactly}>
      {age(nowMs - sinceMs)}
    </time>
  );
}
