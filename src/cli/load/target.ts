/** A server to measure. The URL has no trailing slash. */
export interface Target {
  url: string;
  token?: string;
}

export function headersFor({ token }: Target): Record<string, string> {
  return token ? { authorization: `Bearer ${token}` } : {};
}
