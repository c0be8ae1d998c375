// What makes room when there is too little. Rows go by an event, so every server drops the same.
import { bytesOf } from '../common/json-text.js';
import type { Decide } from './decision.js';
import type { Project } from './project.js';
import type { Need, Spare } from './rules.js';
import { TRIMMED } from './table.js';
import type { Row } from './views.js';
import type { Writer } from './writer.js';

/** What one transaction looks at. */
const PAGE = { rows: 500, bytes: 512 * 1024 };
/** After a search that found nothing. */
const REST_MS = 60_000;

export class Trimming {
  readonly #writer: Writer;
  readonly #spare: readonly Spare[];
  readonly #fruitlessAtMs = new WeakMap<Project, number>();

  constructor(writer: Writer, spare: readonly Spare[]) {
    this.#writer = writer;
    this.#spare = spare;
  }

  async trim(project: Project, need: Need): Promise<void> {
    const due = this.#spare.filter((spare) => need.isShort || spare.isCrowded?.(project));
    const sinceMs = Math.abs(need.nowMs - (this.#fruitlessAtMs.get(project) ?? -Infinity));
    if (due.length === 0 || sinceMs < Math.min(need.nowMs - need.oldMs, REST_MS)) return;
    let total = 0;
    for (const spare of due) {
      let after: string | undefined;
      do {
        const decide = trimPage(spare, need, after);
        const page = await this.#writer.submit({ project: project.name, decide, isOwn: true });
        [after, total] = [page.next, total + page.trimmed];
      } while (after !== undefined);
    }
    if (total === 0) this.#fruitlessAtMs.set(project, need.nowMs);
  }
}

function trimPage(
  spare: Spare,
  need: Need,
  after: string | undefined,
): Decide<{ next?: string; trimmed: number }> {
  return (project) => {
    const table = spare.table(project);
    const rows: Row[] = [];
    let bytes = 0;
    for (const row of table.rows(after)) {
      if (rows.push(row) === PAGE.rows || (bytes += bytesOf(row)) > PAGE.bytes) break;
    }
    const ids = rows.filter((row) => spare.mayGo(row, project, need)).map(({ id }) => id);
    return {
      answer: { next: rows.at(-1)?.id, trimmed: ids.length },
      events: ids.length > 0 ? [{ kind: TRIMMED, subject: table.name, data: { ids } }] : [],
    };
  };
}
