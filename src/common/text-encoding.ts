// Where the bytes of a person's file become text.
import { createRequire } from 'node:module';

export interface DecodedText {
  /** Without its byte order mark. */
  text: string;
  /** Such as `utf-8`, `UTF-8-SIG` (with a mark), `UTF-16` or `Windows-1252`. */
  encoding: string;
  /** A code page can only be guessed, where Unicode is recognised. */
  isGuess: boolean;
}

/** What editors, shells and spreadsheets write. Among all that it knows, the detector guesses worse. */
const UNICODE = ['ascii', 'utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be'];
const CODE_PAGES = ['cp1250', 'cp1251', 'cp1252', 'cp1253', 'cp1254', 'cp932', 'cp949', 'gb18030'];

export function decodeText(bytes: Buffer, named?: string): DecodedText {
  // Loaded here, since they take longer to start than a whole hook does.
  const load = createRequire(import.meta.url);
  const { chardet } = load('jschardet') as typeof import('jschardet');
  const iconv = load('iconv-lite') as typeof import('iconv-lite');

  // By default it reads only the start, and a file's first accent may come much later.
  const options = { includeEncodings: [...UNICODE, ...CODE_PAGES], maxBytes: bytes.length + 1 };
  const { encoding, mimeType } = named
    ? { encoding: named, mimeType: '' }
    : chardet.detect(bytes, options);
  if (encoding === null) throw new Error(`is not text, but ${mimeType}`);
  const text = iconv.decode(bytes, encoding.replace(/-sig$/i, ''));
  return { text, encoding, isGuess: !named && !/^(ascii|utf)/i.test(encoding) };
}
