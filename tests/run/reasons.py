def reason_codes(result):
    """The codes of the findings that made a run's verdict. A note is not one."""
    findings = result.summary["findings"]
    return [found["code"] for found in findings if found["status"] in ("fail", "inconclusive")]
