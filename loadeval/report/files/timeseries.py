"""`timeseries.csv`: a row for each window, or for each minute of a long run."""

from collections.abc import Iterator

import numpy as np

from loadeval.analysis.series import Series
from loadeval.core.spreadsheet import BOM, text_row


def csv_lines(series: Series) -> Iterator[str]:
    columns = {name: series[name] for name in ("start_s", "end_s")} | series.columns
    for (owner, resource), gauge in series.gauges.items():
        parts = (f"{owner}:{resource}:{part}" for part in ("min", "mean", "max"))
        columns |= zip(parts, gauge.T, strict=True)
    yield BOM + text_row(columns)
    table = np.column_stack(list(columns.values())).round(6)
    # Most columns hold whole numbers, which are written alike in either form, and quicker in this.
    are_whole = ((table == np.floor(table)) & (np.abs(table) < 1e12)).all(axis=0)
    form = ",".join(np.where(are_whole, "%d", "%.12g")) + "\n"
    for row in table:
        yield (form % tuple(row.tolist())).replace("nan", "")
