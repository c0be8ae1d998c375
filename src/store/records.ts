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

/** It keeps nothing of the buffer, so LMDB can hand over its own and spare a copy. */
export function splitRecord({ buffer, byteOffset, length }: Uint8Array): RawRecord {
  const record = Buffer.from(buffer, byteOffset, length);
  const checksum = length < CHECKSUM_BYTES ? undefined : record.readUInt32BE();
  return { checksum, json: record.toString('utf8', CHECKSUM_BYTES), bytes: length };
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
  return crc32(key.join('\n') + json);
}
