// The usual child server, which also tells its parent the CPU time that it has used.
import '../../workers/server.js';

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send?.((user + system) / 1000);
});
