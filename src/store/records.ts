// A stored record is a CRC-32 of its key and its JSON, followed by the JSON.
import { crc32 } from 'node:zlib';
import { parse } from '../common/json-text.js';
import { damage, type Key, type Stored } from './tables.js';

const CHECKSUM_BYTES = 4;

/** A record as it was read, before it is checked. */
export interface RawRecord {
  checksum: number | undefined;
  json: string;
  bytes: number;
}

export function encodeRecord(key: Key, json: string): Buffer {
  const record = Buffer.allocUnsafe(CHECKSUM_BYTES + Buffer.byteLength(json));
  record.write(json, CHECKSUM_BYTES);
  record.writeUInt32BE(checksumOf(key, json));
  return record;
}

/** LMDB hands most records over in one buffer, and to make a view of it costs more than the rest. */
let last: { bytes: Uint8Array; view: Buffer } | undefined;

/** It keeps nothing that is in the buffer, so LMDB can hand over its own and spare a copy. */
export function splitRecord(bytes: Uint8Array, length = bytes.length): RawRecord {
  if (last?.bytes !== bytes) last = { bytes, view: Buffer.from(bytes.buffer, bytes.byteOffset) };
  const checksum = length < CHECKSUM_BYTES ? undefined : last.view.readUInt32BE();
  return { checksum, json: last.view.toString('utf8', CHECKSUM_BYTES, length), bytes: length };
}

/** A record that has passed its checksum. It is parsed only if its value is asked for. */
export class StoredRecord<Value> implements Stored<Value> {
  readonly key: Key;
  readonly json: string;
  readonly bytes: number;
  #value: Value | undefined;

  constructor(table: string, key: Key, { checksum, json, bytes }: RawRecord) {
    if (checksum !== checksumOf(key, json)) {
      throw damage(`the record ${JSON.stringify(key)} in ${table} fails its checksum`);
    }
    this.key = key;
    this.json = json;
    this.bytes = bytes;
  }

  get value(): Value {
    return (this.#value ??= parse<Value>(this.json));
  }
}

export function decodeRecord(table: string, key: Key, record: RawRecord): unknown {
  return new StoredRecord(table, key, record).value;
}

function checksumOf(key: Key, json: string): number {
  let text = String(key[0] ?? '');
  // As `join`, which is slower than the checksum itself.
  for (let at = 1; at < key.length; at++) text += `\n${key[at]}`;
  return crc32(text + json);
}
