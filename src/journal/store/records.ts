// A stored record is a CRC-32 of its key and its JSON, followed by the JSON.
import { crc32 } from 'node:zlib';
import { BoardcastError } from '../../protocol/errors.js';
import type { Key, Stored } from './tables.js';

const CHECKSUM_BYTES = 4;

export class Damage extends BoardcastError {
  readonly what: string;

  constructor(what: string) {
    super('unavailable', `the store is damaged: ${what}`);
    this.what = what;
  }
}

export function damage(what: string): Damage {
  return new Damage(what);
}

export function encodeRecord(key: Key, value: unknown): Buffer {
  const json = JSON.stringify(value);
  const record = Buffer.allocUnsafe(CHECKSUM_BYTES + Buffer.byteLength(json));
  record.write(json, CHECKSUM_BYTES);
  record.writeUInt32BE(checksumOf(key, record));
  return record;
}

/** A record that has passed its checksum. It is parsed only if its value is asked for. */
export class StoredRecord<Value> implements Stored<Value> {
  readonly key: Key;
  readonly json: string;
  readonly bytes: number;
  #value: Value | undefined;

  constructor(table: string, key: Key, record: Buffer) {
    if (record.length < CHECKSUM_BYTES || record.readUInt32BE() !== checksumOf(key, record)) {
      throw damage(`the record ${JSON.stringify(key)} in ${table} fails its checksum`);
    }
    this.key = key;
    this.json = record.toString('utf8', CHECKSUM_BYTES);
    this.bytes = record.length;
  }

  get value(): Value {
    return (this.#value ??= JSON.parse(this.json) as Value);
  }
}

export function decodeRecord(table: string, key: Key, record: Buffer): unknown {
  return new StoredRecord(table, key, record).value;
}

function checksumOf(key: Key, record: Buffer): number {
  return crc32(record.subarray(CHECKSUM_BYTES), crc32(key.join('\n')));
}
