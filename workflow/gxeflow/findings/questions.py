"""Questions about a user's files, each with config keys that answer it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from gxeflow.errors import GxeflowError
from gxeflow.findings.finding import Finding, make_finding
from gxeflow.findings.keys import Answer, DatasetInput
from gxeflow.findings.rendering import render_questions


class QuestionError(GxeflowError):
    """`user_keys` are the data set's keys so far; each answer is shown merged with them."""

    def __init__(
        self,
        questions: Iterable[Finding],
        user_keys: DatasetInput | None = None,
        epilogue: str = "",
    ):
        self.questions = tuple(questions)
        super().__init__(render_questions(self.questions, user_keys or {}) + epilogue)

    def __reduce__(self) -> tuple[Any, ...]:
        return GxeflowError, self.args


def ask(code: str, answers: Sequence[Answer], trait: str = "", **values: Any) -> QuestionError:
    """Return the error to raise. Put the likeliest answer first.

    `gxeflow.field.analysis.prepare_trial` assumes that answer and reads on, to find all questions.
    """
    return QuestionError([make_finding(code, trait, answers=list(answers), **values)])


def get_first_answer(question: Finding) -> Answer:
    """The likeliest answer; empty if no key can answer `question`."""
    answers = question.values["answers"]
    return answers[0] if answers else {}


@contextmanager
def scope_answers(
    parent_key: str, keys: Collection[str], index: int | None = None
) -> Iterator[None]:
    """Move `keys` under `parent_key` in the answers of the questions raised in this context.

    If `parent_key` holds a list, `index` is that of the item.
    """

    def scope_answer(answer: Answer) -> Answer:
        scoped = {key: value for key, value in answer.items() if key in keys}
        others = {key: value for key, value in answer.items() if key not in keys}
        parent = {parent_key: scoped if index is None else {index: scoped}} if scoped else {}
        return cast(Answer, others | parent)

    def scope_question(question: Finding) -> Finding:
        answers = [*map(scope_answer, question.values["answers"])]
        return question._replace(values=question.values | {"answers": answers})

    try:
        yield
    except QuestionError as error:
        raise QuestionError(map(scope_question, error.questions)) from None
