import { ownActor } from '../support/server.js';

export async function ownJournal(options = {}) {
  const journal = await ownActor('journal', options);
  const as =
    (agent) =>
    (name, input = {}) =>
      journal.call(name, { agent, ...input });
  return {
    ...journal,
    as,
    send: async (agent, text, input = {}) =>
      (await as(agent)('messages/send', { text, ...input })).message,
    /** Takes an agent's news, and gives its summaries. */
    news: async (agent, input = {}) =>
      (await as(agent)('inbox/take', input)).signals.map(({ summary }) => summary),
  };
}
