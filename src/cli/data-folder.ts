import { homedir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';

function defaultDataFolder(): string {
  return process.env.BOARDCAST_DATA || join(homedir(), '.boardcast');
}

export function dataOption(): Option {
  return new Option('--data <folder>', 'where the store is').default(
    defaultDataFolder(),
    '$BOARDCAST_DATA, or ~/.boardcast',
  );
}
