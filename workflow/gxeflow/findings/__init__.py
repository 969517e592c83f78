"""Whatever gxeflow set aside, doubted or asks, as typed records.

Code decides by a finding's `code` and `values`, never by its text. `templates/` has the wording of
every code, and `rendering` turns findings into text.
"""

from gxeflow.findings.finding import Finding, make_finding

__all__ = ["Finding", "make_finding"]
