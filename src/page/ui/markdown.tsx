// Markdown goes from the lexer's tokens straight to elements, so no string is ever parsed as HTML.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import type { ComponentChildren, VNode } from 'preact';
import { memo } from './long-list.js';

/** The lexer's time grows with the square of some texts. A longer one is shown as it was written. */
const LONGEST = 20_000;

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', nbsp: '\u00a0' };

export const Markdown = memo(({ text }: { text: string }) => (
  <div class="markdown">{formatted(text) ?? <p class="verbatim">{text}</p>}</div>
));

function formatted(text: string): ComponentChildren {
  if (text.length > LONGEST) return undefined;
  try {
    return draw(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // Quotes or lists are nested deeper than the stack.
    return undefined;
  }
}

function draw(tokens: readonly Token[], depth = 0): ComponentChildren[] {
  if (depth > 30) throw new RangeError('nested too deeply');
  const inner = (children: readonly Token[]): ComponentChildren[] => draw(children, depth + 1);
  return (tokens as MarkedToken[]).map((token) => {
    switch (token.type) {
      case 'paragraph':
        return <p>{inner(token.tokens)}</p>;
      case 'heading':
        return token.depth < 3 ? <h3>{inner(token.tokens)}</h3> : <h4>{inner(token.tokens)}</h4>;
      case 'blockquote':
        return <blockquote>{inner(token.tokens)}</blockquote>;
      case 'list': {
        const items = token.items.map((item) => (
          <li class={item.task ? 'task' : undefined}>{inner(item.tokens)}</li>
        ));
        return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
      }
      case 'checkbox':
        return token.checked ? '☑ ' : '☐ ';
      case 'table':
        return <Table table={token} inner={inner} />;
      case 'code':
        return (
          <pre>
            <code>{token.text}</code>
          </pre>
        );
      case 'codespan':
        return <code>{token.text}</code>;
      case 'strong':
      case 'em':
      case 'del':
        return <token.type>{inner(token.tokens)}</token.type>;
      case 'br':
      case 'hr':
        return <token.type />;
      case 'link':
        return linkTo(token, inner(token.tokens));
      // The page loads nothing from elsewhere.
      case 'image':
        return linkTo(token, token.text || token.href);
      case 'text':
        return token.tokens ? inner(token.tokens) : unescaped(token.text);
      case 'escape':
        return token.text;
      case 'space':
      case 'def':
        return null;
      default:
        return <span class="verbatim">{token.raw}</span>;
    }
  });
}

function linkTo(
  { href, raw }: Tokens.Link | Tokens.Image,
  words: ComponentChildren,
): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {words}
    </a>
  );
}

function unescaped(text: string): string {
  return text.replace(/&(amp|lt|gt|quot|nbsp);/g, (whole, name: string) => ENTITIES[name] ?? whole);
}

interface TableProps {
  table: Tokens.Table;
  inner: (tokens: Token[]) => ComponentChildren;
}

function Table({ table: { header, rows }, inner }: TableProps): VNode {
  return (
    <table>
      <tbody>
        {[header, ...rows].map((cells) => (
          <tr>
            {cells.map((cell) =>
              cell.header ? <th>{inner(cell.tokens)}</th> : <td>{inner(cell.tokens)}</td>,
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
