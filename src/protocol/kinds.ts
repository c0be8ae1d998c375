/** Reads a filter such as `claim.*,ticket.created`. Without one, every kind passes. */
export function kindFilter(kinds: string | undefined): (kind: string) => boolean {
  if (kinds === undefined) return () => true;
  const patterns = kinds.split(',');
  const exact = new Set(patterns);
  const prefixes = patterns.filter((text) => text.endsWith('*')).map((text) => text.slice(0, -1));
  return (kind) => exact.has(kind) || prefixes.some((prefix) => kind.startsWith(prefix));
}
