import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const NAMED_IMPORT = /^(?:import|export)(?: type)? \{([^}]*)\} from '(\.[^']*)\.js';$/gm;
const DECLARATION = /^(?:export )?(?:declare )?(?:class|const|function|interface|type) (\w+)/;

/** The schemas' types are thousands of lines that the OpenAPI record says better. */
const isSchema = (text) => text.includes('z.Zod') || text.includes('import("zod")');

function parse(file) {
  const text = readFileSync(file, 'utf8').replace(/^\s*\/\*\*[\s\S]*?\*\/\n/gm, '');
  const imports = new Map<string, string>();
  for (const [, names, path] of text.matchAll(NAMED_IMPORT)) {
    for (const [name] of names.replaceAll('type ', '').matchAll(/\w+/g)) {
      imports.set(name, join(dirname(file), `${path}.d.ts`));
    }
  }
  const statements = text.split(/\n(?=[a-z])/).filter((each) => DECLARATION.test(each));
  return { imports, statements };
}

/** What an entry point exports, followed by the declaration of every type that this reaches. */
export function declarationsOf(entry) {
  const exported = [...parse(entry).imports.keys()].sort();
  const wanted = exported.map((name) => [entry, name]);
  const seen = new Set();
  const found = new Set<string>();
  for (const [file, name] of wanted) {
    if (seen.has(`${file} ${name}`)) continue;
    seen.add(`${file} ${name}`);
    const { imports, statements } = parse(file);
    if (imports.has(name)) wanted.push([imports.get(name), name]);
    for (const statement of statements) {
      if (DECLARATION.exec(statement)[1] !== name || isSchema(statement)) continue;
      found.add(statement.trim().replace(/^(export )?(declare )?/, ''));
      wanted.push(...Array.from(statement.matchAll(/\b[A-Z]\w*/g), ([word]) => [file, word]));
    }
  }
  return [`exports ${exported.join(', ')}`, ...[...found].sort()].join('\n\n') + '\n';
}
