// A stored record is a CRC-32 of its key and its JSON, followed by the JSON.
import { crc32 } from 'node:zlib';
import { BoardcastError } from '../../protocol/errors.js';
import type { Key } from './tables.js';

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

export function decodeRecord(table: string, key: Key, record: Buffer): unknown {
  if (record.length < CHECKSUM_BYTES || record.readUInt32BE() !== checksumOf(key, record)) {
    throw damage(`the record ${JSON.stringify(key)} in ${table} fails its checksum`);
  }
  return JSON.parse(record.toString('utf8', CHECKSUM_BYTES));
}

function checksumOf(key: Key, record: Buffer): number {
  return crc32(record.subarray(CHECKSUM_BYTES), crc32(key.join('\n')));
}
