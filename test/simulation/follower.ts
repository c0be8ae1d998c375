/** One reader of one stream. It records all that it reads, subscription by subscription. */
export class Follower {
  /** Each `{resumedFrom, messages}`, and the log's `floor` if it ended with an error. */
  sessions = [];
  parameters;
  #cluster;
  #position = {};

  constructor(cluster, parameters) {
    this.#cluster = cluster;
    this.parameters = parameters;
  }

  /** Returns the parameters of a subscription that goes on where the last one ended. */
  begin() {
    this.sessions.push({ resumedFrom: this.#position.lastEventId, messages: [] });
    return { ...this.parameters, ...this.#position };
  }

  read(message) {
    const { event, id, data } = message;
    const session = this.sessions.at(-1);
    session.messages.push(message);
    if (id) this.#position = { lastEventId: id };
    if (event !== 'stream.error') return;
    session.floor = this.#cluster.floorOf(this.parameters.project);
    if (data.code === 'cursor_pruned') this.#position = { after: session.floor };
  }
}
