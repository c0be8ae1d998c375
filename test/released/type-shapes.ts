// A build's types as the compiler resolves them, so that no file's or inner type's name counts.
// Assignability would not do: it lets an optional member go, refuses a wider enum in an answer, and
// holds two builds' classes apart if they have private fields.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { API, SignatureKind, SymbolFlags, TypeFlags } from 'typescript/sync';

const OPTIONS = { strict: true, module: 'nodenext', target: 'es2023', types: [] };

/** A generic `call` has no shape until it is given an operation, so this gives it each. */
function probeOf(entries, operations) {
  const callers = {
    client: 'client.BoardcastClient',
    live: 'client.LiveConnection',
    actor: 'testing.TestActor',
  };
  const calls = Object.entries(callers).map(([caller, type]) => {
    const members = operations.map((name) => `'${name}': _${caller}.call<'${name}'>`);
    return `declare const _${caller}: ${type}; export const ${caller}Call = { ${members.join()} };`;
  });
  const inputs = operations.map((name) => `'${name}': client.CallInput<'${name}'>`);
  const outputs = operations.map((name) => `'${name}': client.Output<'${name}'>`);
  return [
    ...entries.map(
      (entry) => `export * as ${entry.slice(2) || 'main'} from 'boardcast${entry.slice(1)}';`,
    ),
    `import type * as client from 'boardcast/client';`,
    `import type * as testing from 'boardcast/testing';`,
    ...calls,
    `export type CallInput = { ${inputs.join()} };`,
    `export type Output = { ${outputs.join()} };`,
  ].join('\n');
}

/** The shapes of the `values` that the entry points export, and of the `types`. */
export function typeShapesOf({ root }, entries, operations) {
  // Inside the package, where its own name resolves through its `exports`.
  const [probe, config] = ['probe.ts', 'probe.json'].map((name) => join(root, 'dist', name));
  writeFileSync(probe, probeOf(entries, operations));
  writeFileSync(config, JSON.stringify({ compilerOptions: OPTIONS, files: [probe] }));
  const api = new API({ cwd: root });
  try {
    const { checker } = api.createSnapshot({ openProjects: [config] }).getProjects()[0];
    const shapeOf = shaper(checker, join(root, 'dist'));
    const typesIn = (module) => {
      const members = checker.getExportsOfModule(module).flatMap((symbol) => {
        const target = symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
        if (target.flags & SymbolFlags.ValueModule) return [[symbol.name, typesIn(target)]];
        if (!(target.flags & SymbolFlags.Type)) return [];
        return [[symbol.name, shapeOf(checker.getDeclaredTypeOfSymbol(target))]];
      });
      return { type: 'object', properties: Object.fromEntries(members) };
    };
    const module = checker.getSymbolOfSourceFile(probe);
    return { values: shapeOf(checker.getTypeOfSymbol(module)), types: typesIn(module) };
  } finally {
    api.close();
    for (const file of [probe, config]) rmSync(file);
  }
}

function shaper(checker, ownFolder) {
  const shapes = new Map();

  function shapeOf(type) {
    if (!shapes.has(type.id)) {
      // Known before it is filled in, since a type may refer to itself.
      shapes.set(type.id, {});
      Object.assign(shapes.get(type.id), describe(type));
    }
    return shapes.get(type.id);
  }

  function describe(type) {
    if (type.flags & (TypeFlags.AnyOrUnknown | TypeFlags.InstantiableNonPrimitive)) return {};
    if (type.isUnionType()) return { anyOf: type.getTypes().map(shapeOf) };
    if (type.isLiteralType()) return { const: type.value };
    if (!(type.flags & TypeFlags.StructuredType)) return { type: checker.typeToString(type) };
    if (checker.isArrayType(type)) {
      return { type: 'array', items: shapeOf(checker.getTypeArguments(type)[0]) };
    }
    if (isForeign(type.getSymbol())) {
      const held = type.isTypeReference() ? checker.getTypeArguments(type) : [];
      const members = held.map((each, index) => [index, resultOf(each)]);
      return { type: type.getSymbol().name, properties: Object.fromEntries(members) };
    }
    const signatures = [SignatureKind.Call, SignatureKind.Construct].flatMap((kind) =>
      checker.getSignaturesOfType(type, kind),
    );
    if (signatures.length > 0) return { anyOf: signatures.map(functionOf) };
    return objectOf(type);
  }

  /** Such as Promise or AbortSignal, which are known by their names. */
  function isForeign(symbol) {
    if (!(symbol?.flags & (SymbolFlags.Interface | SymbolFlags.Class))) return false;
    return !symbol.declarations[0].path.toLowerCase().startsWith(ownFolder.toLowerCase());
  }

  function objectOf(type) {
    const members = checker.getPropertiesOfType(type).filter(({ name }) => !name.includes('#'));
    const indexed = type.getStringIndexType();
    return {
      type: 'object',
      properties: Object.fromEntries(
        members.map((member) => [member.name, shapeOf(checker.getTypeOfSymbol(member))]),
      ),
      required: members
        .filter(({ flags }) => !(flags & SymbolFlags.Optional))
        .map(({ name }) => name),
      additionalProperties: indexed && shapeOf(indexed),
    };
  }

  function functionOf(signature) {
    const parameters = signature.getParameters();
    const shaped = parameters.map((each, index) => [index, shapeOf(checker.getTypeOfSymbol(each))]);
    const required = parameters.flatMap(({ valueDeclaration }, index) =>
      checker.isOptionalParameter(valueDeclaration.resolve()) ? [] : [String(index)],
    );
    return {
      type: signature.isConstruct ? 'class' : 'function',
      takes: { type: 'object', properties: Object.fromEntries(shaped), required },
      gives: resultOf(signature.getReturnType()),
    };
  }

  /** `void` promises nothing, so anything may take its place. */
  const resultOf = (type) => (type.flags & TypeFlags.Void ? {} : shapeOf(type));

  return shapeOf;
}
