/** Passes texts that together hold every word of the query, in any letter case. */
export function searchFor(query: string): (...texts: (string | undefined)[]) => boolean {
  const words = folded(query).split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return (...texts) => {
    const whole = folded(texts.join('\n'));
    return words.every((word) => whole.includes(word));
  };
}

function folded(text: string): string {
  return text.normalize().toLowerCase();
}
