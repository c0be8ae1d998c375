// Faults to plant in the calls between actors, each named for the checker that must catch it.

/** Rewrites the messages of the builder's live batches on their way to the gateway. */
function inBatches(rewrite) {
  return (method, [delivery]) => {
    if (method !== 'deliver') return;
    for (const batch of delivery.batches) {
      const messages = batch.frames.map((frame) => JSON.parse(Buffer.from(frame)));
      batch.frames = messages
        .flatMap(rewrite)
        .map((message) => Buffer.from(JSON.stringify(message)));
    }
  };
}

function inFeed(rewrite) {
  return inBatches((message) => {
    const { events } = message.data;
    if (!(events?.length > 1)) return message;
    const [epoch, through] = message.id.split(':');
    const part = (some, offset = through) => ({
      ...message,
      id: `${epoch}:${offset}`,
      data: { events: some },
    });
    return rewrite(events, part);
  });
}

export const PLANTED_FAULTS = {
  ordered: inFeed((events, part) => part(events.toReversed())),
  unique: inFeed((events, part) => [part(events), part(events)]),
  reliable: inFeed((events, part) => part(events.slice(1))),
  atomic: inFeed(([first, ...rest], part) => [part([first], first.offset), part(rest)]),
  bookmarkable: inFeed((events, part) => [part([]), part(events)]),
  convergent: inBatches((message) => (message.data.kind === 'ticket-removed' ? [] : message)),
  resumable(method, [requests]) {
    if (method !== 'follow') return;
    for (const request of requests) {
      if (request.channel.topic.follow === 'blackboard') request.position = undefined;
    }
  },
  durable(method, values) {
    if (method !== 'perform' || values[0] !== 'events/append') return;
    values[1] = JSON.stringify({ ...JSON.parse(values[1]), requestId: undefined });
  },
  fresh(method, values) {
    if (method === 'watch' && values[1] === 'rows') values[0] = 'elsewhere';
  },
  unbroken: inFeed(() => ({ event: 'stream.error', data: { code: 'cursor_pruned' } })),
  retained(method, [context]) {
    if (method === 'create') context.settings = { ...context.settings, retainMs: 1 };
  },
};
