export interface Finding {
  verdict: 'ok' | 'warn' | 'FAIL';
  what: string;
  mend?: string;
}

export const ok = (what: string): Finding => ({ verdict: 'ok', what });
export const warning = (what: string, mend: string): Finding => ({ verdict: 'warn', what, mend });
export const failure = (what: string, mend: string): Finding => ({ verdict: 'FAIL', what, mend });
