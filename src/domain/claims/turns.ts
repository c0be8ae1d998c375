import { getOrCreate, MultiMap } from '../../common/collections.js';
import { ignore } from '../../common/log.js';
import { type Decide, type NewEvent, rowEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import type { Writer } from '../../journal/writer.js';
import { GIVING_WAY, isFree, obstacleTo } from './queue.js';

/** The id of the row that each waiter watches, and the reverse. */
interface Watches {
  obstacles: Map<string, string>;
  waiters: MultiMap<string, string>;
}

/**
 * Tells an agent whose call has ended, but whose place is kept, when its turn has come. As in the
 * waiting room, each place watches one row that is in its way.
 */
export class Turns {
  readonly #writer: Writer;
  readonly #watches = new WeakMap<Project, Watches>();

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  watch(project: Project, waiters: Iterable<{ id: string }>): void {
    for (const { id } of waiters) {
      if (!this.#watches.get(project)?.obstacles.has(id)) this.#look(project, id);
    }
  }

  /** These events are committed. */
  stir(project: Project, events: readonly NewEvent[]): void {
    const watches = this.#watches.get(project);
    if (!watches) return;
    if (!project.exists) return void this.#watches.delete(project);
    for (const { kind, subject = '' } of events) {
      if (!GIVING_WAY.has(kind)) continue;
      const concerned = [...watches.waiters.get(subject)];
      if (watches.obstacles.has(subject)) concerned.push(subject);
      for (const id of concerned) this.#look(project, id);
    }
  }

  #look(project: Project, id: string): void {
    const { obstacles, waiters } = getOrCreate(this.#watches, project, (): Watches => ({
      obstacles: new Map(),
      waiters: new MultiMap(),
    }));
    waiters.delete(obstacles.get(id) ?? '', id);
    obstacles.delete(id);
    const waiter = project.waiters.get(id);
    if (!waiter || waiter.toldOfTurn) return;
    const obstacle = obstacleTo(project, waiter);
    if (obstacle) {
      obstacles.set(id, obstacle.id);
      waiters.add(obstacle.id, id);
    } else {
      // If this fails, the agent still finds out by asking again.
      this.#writer.submit({ project: project.name, decide: tell(id), isOwn: true }).catch(ignore);
    }
  }
}

function tell(id: string): Decide<void> {
  return (project) => {
    const waiter = project.waiters.get(id);
    if (!waiter || waiter.toldOfTurn || !isFree(project, waiter)) return { answer: undefined };
    const told = { ...waiter, toldOfTurn: true };
    return { answer: undefined, events: [rowEvent('wait.turn', told.agent, told, [told.agent])] };
  };
}
