import { BoardcastError, invalid, messageOf } from '../protocol/errors.js';

/** Node's own descriptors: its threads, pipes and libraries. */
const SPARE_FILES = 200;

const RAISE =
  'Node already takes all that the hard limit allows, so raise that: `ulimit -Hn` shows it, and ' +
  'nofile in /etc/security/limits.conf, LimitNOFILE= in systemd or --ulimit nofile= in Docker sets it. ' +
  'On macOS it is the sysctl kern.maxfilesperproc';

export function requireOpenFiles(sockets: number): void {
  const limit = openFileLimit();
  if (sockets + SPARE_FILES <= limit) return;
  const need = `${sockets} sockets, writers included, need ${sockets + SPARE_FILES} open files`;
  const fewer = `Or use at most ${Math.max(0, limit - SPARE_FILES)}`;
  throw invalid('sockets', `${need}, and the limit is ${limit}. ${RAISE}. ${fewer}.`);
}

/** Says what to do when it was this machine, and not the server, that could open no more. */
export function explainExhaustion(error: unknown): unknown {
  const message = messageOf(error);
  if (/\(E[MN]FILE\)/.test(message)) {
    return new BoardcastError('busy', `this machine is out of open files. ${RAISE}.`);
  }
  if (!message.includes('(EADDRNOTAVAIL)')) return error;
  const range = 'net.ipv4.ip_local_port_range (on macOS, net.inet.ip.portrange.first)';
  const remedy = `widen ${range}, or run the load from several machines`;
  return new BoardcastError('busy', `this machine is out of local ports: ${remedy}`);
}

function openFileLimit(): number {
  // Otherwise the report looks up the name of every socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  const { userLimits } = process.report.getReport() as {
    userLimits?: { open_files?: { soft: number | 'unlimited' } };
  };
  const soft = userLimits?.open_files?.soft;
  return typeof soft === 'number' ? soft : Infinity;
}
