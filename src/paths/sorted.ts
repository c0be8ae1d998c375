/** The index of the first item that is not before, in a list where those that are come first. */
export function partitionPoint<Item>(
  items: readonly Item[],
  isBefore: (item: Item) => boolean,
): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function insertSorted(names: string[], name: string): void {
  const index = partitionPoint(names, (other) => other < name);
  names.splice(index, 0, name);
}

export function removeSorted(names: string[], name: string): void {
  const index = partitionPoint(names, (other) => other < name);
  if (names[index] === name) names.splice(index, 1);
}
