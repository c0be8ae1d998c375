// Questions are answered on their cards, which come and go. So the unsent answers are kept here.
import type { VNode } from 'preact';
import { LIMITS } from '../../protocol/limits.js';
import type { Question } from '../../protocol/rows.js';
import { Cell, useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import type { Need } from '../model/needs.js';
import { Reason, TextBox, useSubmission } from '../ui/form.js';
import { Markdown } from '../ui/markdown.js';
import { tell } from '../ui/notices.js';

export const unsentAnswers = new Cell<{ project: string; need: Need; text: string }[]>([]);

addEventListener('beforeunload', (event) => {
  if (unsentAnswers.value.length > 0) event.preventDefault();
});

export function QuestionText({ question }: { question: Question }): VNode {
  const isCut = question.text.length >= LIMITS.noteCharacters - 1;
  return (
    <div class="need-question">
      {isCut ? <WholeText question={question} /> : <Markdown text={question.text} />}
    </div>
  );
}

function WholeText({ question }: { question: Question }): VNode {
  const { rows } = useList('messages/list', { message: question.id }, (page) => page.messages);
  return <Markdown text={(rows?.[0] ?? question).text} />;
}

export function AnswerBox({
  need,
  isOpen,
}: {
  need: Need & { kind: 'question' };
  isOpen: boolean;
}): VNode {
  const client = useProjectClient();
  const [{ project }, { id, agent }] = [client, need.row];
  const isThis = (unsent: { project: string; need: Need }): boolean =>
    unsent.project === project && unsent.need.row.id === id;
  const text = useCell(unsentAnswers).find(isThis)?.text ?? '';
  const setText = (typed: string): void => {
    const others = unsentAnswers.value.filter((unsent) => !isThis(unsent));
    unsentAnswers.set(typed ? [...others, { project, need, text: typed }] : others);
  };
  const { reason, handlers } = useSubmission(async () => {
    await client.write('messages/send', { replyTo: id, text });
    setText('');
    tell(`Answered ${agent}.`);
  });
  return (
    <form class="answer" {...handlers}>
      <Reason
        reason={
          reason ??
          (!isOpen &&
            !handlers['aria-busy'] &&
            'Somebody else has answered. Send yours too, or clear it.')
        }
      />
      <TextBox isBare label="Your answer" rows={1} value={text} onChange={setText} />
      <button
        class="button sends"
        aria-label={`Send your answer to ${agent}`}
        disabled={!text.trim()}
      >
        Send
      </button>
    </form>
  );
}
