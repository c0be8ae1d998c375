/**
 * A sequence with gaps, cut at them: `a*bc*` is the runs `a`, `bc` and an empty one. A gap stands
 * for any number of items. Names are such sequences of characters, and paths of names.
 */
export type Runs<Item> = readonly (readonly Item[])[];

type Agree<Item> = (a: Item, b: Item) => boolean;

/** Whether some sequence fits both. It never backtracks: at worst, the product of the lengths. */
export function sequencesMeet<Item>(a: Runs<Item>, b: Runs<Item>, agree: Agree<Item>): boolean {
  if (b.length === 1) return fits(a, first(b), agree);
  if (a.length === 1) return fits(b, first(a), agree);
  // Each side's gaps can swallow the middle of the other, so only the ends can disagree.
  return startsAgree(first(a), first(b), agree) && endsAgree(last(a), last(b), agree);
}

function fits<Item>(runs: Runs<Item>, items: readonly Item[], agree: Agree<Item>): boolean {
  const head = first(runs);
  if (runs.length === 1) return head.length === items.length && startsAgree(head, items, agree);
  const tail = last(runs);
  const end = items.length - tail.length;
  let at = head.length;
  if (at > end || !endsAgree(tail, items, agree) || !startsAgree(head, items, agree)) return false;
  // The leftmost place for a run leaves the most room for those after it.
  for (let index = 1; index < runs.length - 1; index++) {
    const run = runs[index]!;
    while (at + run.length <= end && !agreeAt(run, items, at, agree)) at++;
    at += run.length;
    if (at > end) return false;
  }
  return true;
}

function startsAgree<Item>(a: readonly Item[], b: readonly Item[], agree: Agree<Item>): boolean {
  return a.length <= b.length ? agreeAt(a, b, 0, agree) : agreeAt(b, a, 0, agree);
}

function endsAgree<Item>(a: readonly Item[], b: readonly Item[], agree: Agree<Item>): boolean {
  const extra = b.length - a.length;
  return extra >= 0 ? agreeAt(a, b, extra, agree) : agreeAt(b, a, -extra, agree);
}

function agreeAt<Item>(
  run: readonly Item[],
  items: readonly Item[],
  offset: number,
  agree: Agree<Item>,
): boolean {
  for (let index = run.length - 1; index >= 0; index--) {
    if (!agree(run[index]!, items[offset + index]!)) return false;
  }
  return true;
}

function first<Item>(runs: Runs<Item>): readonly Item[] {
  return runs[0]!;
}

function last<Item>(runs: Runs<Item>): readonly Item[] {
  return runs[runs.length - 1]!;
}
