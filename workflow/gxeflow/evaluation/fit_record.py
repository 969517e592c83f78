"""The result of one fit to one partition."""

from typing import TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:  # the jobs that only read records import no model
    from gxeflow.models.interface import DetailsRow, DiagnosticTable


class FitRecord(TypedDict):
    """One fit, as a fit job's JSON file stores it. Read from there, its arrays are lists."""

    names: dict[str, str]  # by the columns in `FIT_COLUMNS`
    details: list[DetailsRow]
    predictions: NotRequired[DiagnosticTable]
    tables: NotRequired[dict[str, list[DiagnosticTable]]]
