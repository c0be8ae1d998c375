/** One end of a channel. A message is in it at once, and its event comes some time later. */
class SimulatedPort {
  peer;
  #lane;
  #queue = [];
  #listeners = {};
  #isClosed = false;

  constructor(world) {
    this.#lane = world.lane();
  }

  postMessage(value, transfer) {
    if (this.#isClosed) return;
    this.peer.#queue.push(structuredClone(value, { transfer }));
    this.peer.#lane(() => this.peer.#emitNext());
  }

  on(event, listener) {
    this.#listeners[event] = listener;
    // Whatever came before anybody listened has waited.
    if (event === 'message') for (const _ of this.#queue) this.#lane(() => this.#emitNext());
    else if (this.peer.#isClosed) this.#lane(() => this.#emitClose());
  }

  close() {
    this.#isClosed = true;
    this.peer.#lane(() => this.peer.#emitClose());
  }

  receive() {
    return this.#queue.length > 0 ? { message: this.#queue.shift() } : undefined;
  }

  #emitNext() {
    const next = this.#listeners.message && !this.#isClosed && this.receive();
    if (next) this.#listeners.message(next.message);
  }

  #emitClose() {
    if (!this.#isClosed) this.#listeners.close?.();
  }
}

/** What the runtime takes from a machine, with every delay drawn from the world's seed. */
export function simulatedPlatform(world) {
  let sleepers = [];
  return {
    clock: world.clock,
    transport: {
      createPorts() {
        const [port1, port2] = [new SimulatedPort(world), new SimulatedPort(world)];
        [port1.peer, port2.peer] = [port2, port1];
        return { port1, port2 };
      },
      receive: (port) => port.receive(),
    },
    futex: {
      wait: async (slots, slot, seen) =>
        slots[slot] === seen && new Promise((wake) => sleepers.push({ slot, wake })),
      notify(_slots, slot) {
        for (const sleeper of sleepers)
          if (sleeper.slot === slot) world.after(world.delayMs(), sleeper.wake);
        sleepers = sleepers.filter((sleeper) => sleeper.slot !== slot);
      },
    },
  };
}
