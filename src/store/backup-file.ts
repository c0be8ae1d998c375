export { readBackup, writeBackup } from './dump.js';
