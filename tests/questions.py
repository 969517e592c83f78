"""Extracts the keys that a question offers, as a user would paste them."""

import re

import pytest
import yaml

import gxeflow
from gxeflow.findings.questions import QuestionError


def list_answers(error):
    """Parse the answers from the message. Keys that are joined by "and" form one answer."""
    groups = re.findall(r"`\w+: [^`]+`(?: and `\w+: [^`]+`)*", str(error))
    return [yaml.safe_load("\n".join(re.findall(r"`([^`]+)`", group))) for group in groups]


def get_question(**keys):
    with pytest.raises(QuestionError) as caught:
        gxeflow.load(**keys)
    return caught.value


def load_with_answers(max_rounds=4, **keys):
    """Paste the first answer to the first question until the trial loads."""
    for _ in range(max_rounds):
        try:
            return gxeflow.load(**keys)
        except QuestionError as error:
            keys |= list_answers(error)[0]
    return gxeflow.load(**keys)
