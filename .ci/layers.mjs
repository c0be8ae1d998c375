// The linter's rule for the layers of src, which docs/architecture.md describes.
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

/** From the bottom. A folder imports only from the lines above its own, types included. */
const LAYERS = [
  ['runtime', 'protocol'],
  ['common'],
  ['paths'],
  ['contracts'],
  ['store', 'report', 'client', 'git'],
  ['journal', 'board', 'monitor', 'builder', 'gateway'],
  ['domain', 'mesh', 'mcp'],
  ['server'],
  ['page', 'testing', 'load', 'backlog', 'hook'],
  ['install', 'land'],
  ['crew'],
  ['cli', 'index.ts', 'actors.ts'],
];

const ENGINE = ['journal', 'store'];
/** The rows that are of no entity. */
const ENGINE_ROWS = ['FeedEvent', 'Sources'];
const SOURCE = join(dirname(fileURLToPath(import.meta.url)), '..', 'src');

/** What clients share of an entity is part of the protocol: `tickets/{schema,ticket,stream}.ts`. */
function layerOf([folder, entity = '', file = entity]) {
  const name = file.replace(/\.[jt]s$/, '');
  const isShared = ['schema', 'schemas', 'stream'].includes(name) || `${name}s` === entity;
  return folder === 'domain' && isShared ? 'protocol' : folder;
}

function faultOf(file, specifier, names) {
  const own = layerOf(relative(SOURCE, file).split(sep));
  if (own === 'protocol' && specifier.startsWith('node:')) return 'The protocol runs in browsers.';
  if (!specifier.startsWith('.')) return undefined;
  const target = relative(SOURCE, resolve(dirname(file), specifier)).split(sep);
  const [other, path] = [layerOf(target), target.join('/')];
  if (other === own || other === '..') return undefined;
  if (other === 'runtime' && path !== 'runtime/index.js')
    return 'Use what runtime/index.ts exports.';
  if (own === '..') return undefined;
  const isEntityRow = path === 'protocol/rows.js' && names.some((it) => !ENGINE_ROWS.includes(it));
  if (ENGINE.includes(own) && (target[0] === 'domain' || isEntityRow)) {
    return 'The engine names no entity.';
  }
  const [ownRank, rank] = [own, other].map((it) => LAYERS.findIndex((line) => line.includes(it)));
  if (ownRank < 0 || rank < 0)
    return `Give ${ownRank < 0 ? own : other} a layer in .ci/layers.mjs.`;
  return rank < ownRank ? undefined : `${own} may not import ${other}, which is not below it.`;
}

const layers = {
  create(context) {
    const check = ({ source, specifiers = [] }) => {
      if (typeof source?.value !== 'string') return;
      const names = specifiers.map(({ imported, local }) => (imported ?? local).name);
      const message = faultOf(context.filename, source.value, names);
      if (message) context.report({ node: source, message });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};

export default { meta: { name: 'boardcast' }, rules: { layers } };
