const FEW_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });

/** Such as `0.312`, `27.4` or `12,345`. */
export function rounded(value: number): string {
  return (Math.abs(value) < 100 ? FEW_DIGITS : WHOLE).format(value);
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function megabytes(bytes: number): string {
  return `${rounded(bytes / 1e6)} MB`;
}
